import { simulate } from 'ringdex/sim';
import { afterEach, expect, test, vi } from 'vitest';
import * as recovery from '../../lib/metadata/recovery.js';
import * as crossCheck from '../../lib/cluster/cross-check.js';
import { scriptOf } from '../../lib/sim/script.js';

const SEEDS_MAX = 500;

function ignoreCheckpoints() {
  vi.spyOn(crossCheck, 'applyCheckpoints').mockReturnValue();
}

function trustControlFile() {
  const { recoverMetadata } = recovery;
  vi.spyOn(recovery, 'recoverMetadata').mockImplementation((copies) => {
    const control = copies.filter(({ node }) => node === undefined);
    return recoverMetadata(control.length > 0 ? control : copies);
  });
}

/** Tries the pinned seed first. A change to the workload moves what each seed does, so the search goes on from there. */
async function firstCatch(pinned: number, drawn: string, harm: string) {
  for (let seed = pinned; seed < pinned + SEEDS_MAX; seed++) {
    const options = { seed };
    if (!scriptOf(options).steps.some(({ action }) => 'harm' in action && action.harm === drawn)) continue;
    const { anomalies, faults } = await simulate(options);
    if (faults[harm] > 0 && anomalies.length > 0) return options;
  }
  return expect.unreachable(`no anomaly after ${harm} in ${SEEDS_MAX} seeds`);
}

afterEach(() => vi.restoreAllMocks());

test.each([
  { fix: 'batch witnesses', drawn: 'lostUnrecordedTail', harm: 'lostTail', takeOut: ignoreCheckpoints, pinned: 36 },
  {
    fix: "the nodes' copies of the metadata",
    drawn: 'staleControl',
    harm: 'staleControl',
    takeOut: trustControlFile,
    pinned: 3,
  },
])('$harm is caught without $fix, and the run is clean with them', async ({ drawn, harm, takeOut, pinned }) => {
  takeOut();
  const caught = await firstCatch(pinned, drawn, harm);
  vi.restoreAllMocks();
  expect((await simulate(caught)).anomalies).toEqual([]);
});
