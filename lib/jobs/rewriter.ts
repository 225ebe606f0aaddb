import { EVERY_KEY } from '../index/condition.js';
import type { WritePipeline } from '../kv/write.js';
import type { Sequencer } from '../metadata/sequencer.js';
import type { Address } from '../object/address.js';
import type { Intent } from '../object/intent.js';
import { plainSelection } from '../protocol/scan.js';
import type { FailedWrites } from './failed-writes.js';
import type { Visit, Walker } from './walker.js';

/** Past this many keys to visit again, a job keeps none in the metadata, and a restart begins its pass anew. */
const REVISITS_SAVED_MAX = 1000;

/** Brings every object of a bucket into line with a setting that later writes follow already. */
export class Rewriter {
  constructor(
    private readonly sequencer: Sequencer,
    private readonly pipeline: WritePipeline,
    private readonly failedWrites: FailedWrites,
  ) {}

  /** Applies the intent to every object, going on from the job's cursor. The intent must be safe to repeat. */
  async rewriteAll(walker: Walker, intent: Intent, isCounted = true): Promise<void> {
    const { state } = walker;
    const batcher = this.pipeline.batcher();
    const visit: Visit = async (request, address) => {
      const isChanged = await this.pipeline.write(request, address, intent, walker.durability, batcher);
      return !isCounted ? 'passed' : isChanged ? 'changed' : 'matched';
    };
    const revisit: Visit = async (...given) => ((await visit(...given)) === 'changed' ? 'changed' : 'passed');

    // A failed write can hide its object from the pass and later be undone, so each such key gets a visit of its own.
    if (!state.revisits) {
      Object.assign(state, { cursor: null, revisits: [] });
      if (isCounted) Object.assign(state, { matched: 0, failed: 0, failedKeys: [], firstFailure: null });
    }
    const inDoubt = new Set(state.revisits);
    const note = ({ key }: Address): void => {
      inDoubt.add(key);
      if (state.revisits && state.revisits.push(key) > REVISITS_SAVED_MAX) state.revisits = undefined;
    };
    await this.failedWrites.during(walker, note, async () => {
      await this.failedWrites.awaitAgreement(walker);
      // The cursor passes a key only once any write that hid it has been acknowledged, or has failed and been noted.
      const afterRead = (): Promise<void> => this.sequencer.drainAll();
      await walker.walk(plainSelection(state.bucket, EVERY_KEY), visit, {
        ignoresDeclarations: true,
        afterRead,
        isBulk: true,
      });
      for (await this.sequencer.drainAll(); inDoubt.size > 0; await this.sequencer.drainAll()) {
        const keys = [...inDoubt];
        inDoubt.clear();
        await this.failedWrites.awaitAgreement(walker);
        await walker.visitAll(state.bucket, keys, revisit);
      }
      state.revisits = undefined;
    });
  }
}
