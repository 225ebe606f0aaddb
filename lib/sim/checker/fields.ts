export type Fields = Readonly<Record<string, unknown>>;

/** A dot after a backslash is part of a name. */
export function stepsOf(path: string): string[] {
  return path.split(/(?<!\\)\./).map((step) => step.replaceAll('\\.', '.'));
}

export function isFields(given: unknown): given is Fields {
  return Object.prototype.toString.call(given) === '[object Object]';
}
