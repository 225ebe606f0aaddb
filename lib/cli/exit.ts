/** The command's exit statuses, other than 0. */
export const EXIT = { anomaly: 1, usage: 2, failure: 3 } as const;
