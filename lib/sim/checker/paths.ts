// Dotted paths into values, as filters, updates and projections use them.
export type Fields = Readonly<Record<string, unknown>>;

/** Splits a path at its dots. A dot after a backslash is part of a name. */
export function stepsOf(path: string): string[] {
  return path.split(/(?<!\\)\./).map((step) => step.replaceAll('\\.', '.'));
}

export function isFields(given: unknown): given is Fields {
  return Object.prototype.toString.call(given) === '[object Object]';
}

/** The parts of a value that dotted paths name. Undefined if a path passes through anything but an object. */
export function projected(value: unknown, paths: readonly string[]): object | undefined {
  return pick(value, paths.map(stepsOf));
}

function pick(value: unknown, paths: readonly (readonly string[])[]): object | undefined {
  if (!isFields(value)) return undefined;
  const fields: [string, unknown][] = [];
  for (const [name, field] of Object.entries(value)) {
    const tails = paths.filter(([first]) => first === name).map((steps) => steps.slice(1));
    if (tails.length === 0) continue;
    const part = tails.some((tail) => tail.length === 0) ? field : pick(field, tails);
    if (part === undefined) return undefined;
    fields.push([name, part]);
  }
  return Object.fromEntries(fields);
}
