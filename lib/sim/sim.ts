export { checkHistory } from './checker/check.js';
export { explore } from './explore.js';
export type * from './history.js';
export { renderReport } from './report/report.js';
export { shrink } from './shrink.js';
export { simulate } from './simulate.js';
export type * from './types.js';
