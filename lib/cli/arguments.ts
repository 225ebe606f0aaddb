import { InvalidArgumentError, Option } from 'commander';

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function jsonObject(text: string): object {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new InvalidArgumentError('It is not JSON.');
  }
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value;
  throw new InvalidArgumentError('It must be a JSON object.');
}

export function stepNumbers(text: string): number[] {
  if (text === 'none') return [];
  if (/^\d+(,\d+)*$/.test(text)) return text.split(',').map(Number);
  throw new InvalidArgumentError('It must be step numbers, such as 1,2,3, or none.');
}

/** Gathers the values of an option that may be repeated. */
export function collect(name: string, names: readonly string[] = []): string[] {
  return [...names, name];
}

/** The command's exit statuses, other than 0. */
export const EXIT = { anomaly: 1, missing: 1, mended: 1, usage: 2, failure: 3 } as const;

/** The option of every command that opens a directory. */
export function nodeDirOption(): Option {
  const add = (text: string, dirs: Readonly<Record<string, string>> = {}): Record<string, string> => {
    const [, node, path] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
    if (node === undefined)
      throw new InvalidArgumentError('It must be a node and its directory, such as n1=/mnt/a/n1.');
    return { ...dirs, [node]: path! };
  };
  return new Option('--node-dir <NAME=PATH>', "where a node's store is, if not in DIR; can be repeated").argParser(add);
}
