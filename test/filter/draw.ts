import { createCipheriv } from 'node:crypto';

/** Seeded choices, read from a cipher's stream. They cost far less than a property library's. */
export function chooser(seed: number) {
  const stream = createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16));
  let bytes = Buffer.alloc(0);
  let at = 0;
  const below = (count: number): number => {
    if (at === bytes.length) [bytes, at] = [stream.update(Buffer.alloc(4096)), 0];
    return bytes[at++] % count;
  };
  const pick = (choices: readonly any[]): any => choices[below(choices.length)];
  const several = (least: number, most: number, make: () => any): any[] =>
    Array.from({ length: least + below(most - least + 1) }, make);
  return { below, pick, several };
}
