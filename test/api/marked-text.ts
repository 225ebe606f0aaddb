// Seals every kind of data beside text that starts with U+FEFF, and prints whether it reads back.
import { deepStrictEqual } from 'node:assert';
import { seal, unseal } from '../../lib/object/sealed.js';

const sizes = [0, 3, 20, 70, 300, 70_000];
const numbers = [0, 127, 200, 60_000, 2 ** 31, 2 ** 45, 0.5, -1, -100, -30_000, -(2 ** 30), 0xefbbbf];
const data = [
  sizes.map((size) => [
    `\ufeff${'é'.repeat(size)}`,
    Buffer.alloc(size, '\ufeff'),
    Array.from({ length: size }, () => 1),
  ]),
  [...numbers, null, undefined, true, false, { '\ufeffname': 'x' }],
];
deepStrictEqual(unseal(seal('label', data)), data);
console.log('kept');
