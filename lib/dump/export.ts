// Reads a cluster that nothing else is changing, as the lines of a dump.
import { withDefaults } from '../api/cluster-options.js';
import type { Modules } from '../cluster/assemble.js';
import { openOnMachine } from '../cluster/open.js';
import { checkHoldsCluster } from '../cluster/presence.js';
import { EVERY_KEY } from '../index/condition.js';
import { keyOf } from '../index/term.js';
import { isWhereJob } from '../jobs/manager.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import { bucketId, type BucketId, splitBucketId } from '../object/address.js';
import { plainSelection } from '../protocol/scan.js';
import { type ByteString, fromText, toText } from '../util/bytes.js';
import { invalidArgument, show } from '../util/errors.js';
import { DUMP_VERSION, dumpBucket, dumpBytes, type Line, type ObjectLine, type SettingLine } from './format.js';
import { writeLine } from './lines.js';
import { dumpIndex, dumpJob, warningFor } from './settings.js';
import { dumpSiblings } from './siblings.js';

export interface ExportOptions {
  readonly nodeDirs?: Readonly<Record<string, string>> | undefined;
  /** Only this type. With `buckets`, the default is the default type. */
  readonly type?: string | undefined;
  readonly buckets?: readonly string[] | undefined;
  readonly onProgress?: ((objects: number) => void) | undefined;
  readonly onWarning?: ((message: string) => void) | undefined;
}

/**
 * Opens the cluster in `dir`, and gives `use` the lines of its dump. The dump is of one moment, because this process
 * holds the directory's lock and resumes no job.
 */
export async function exportDump<Result>(
  dir: string,
  options: ExportOptions,
  use: (lines: AsyncIterable<string>) => Promise<Result>,
): Promise<Result> {
  await checkHoldsCluster(dir, options.nodeDirs);
  const location = { dir, nodeDirs: options.nodeDirs ?? {}, vet: () => {}, resumesJobs: false };
  const modules = await openOnMachine(location, undefined, withDefaults({ antiEntropy: false, timeoutMs: 15_000 }));
  try {
    warnOfDamage(modules, options.onWarning ?? (() => {}));
    return await use(textOf(linesOf(modules, options)));
  } finally {
    await modules.lifecycle.close();
  }
}

/** Damage cannot make a dump incomplete, since a query fails unless it finds a current replica of each partition. */
function warnOfDamage({ events, status }: Modules, warn: (message: string) => void): void {
  events.listen('on', 'storeLost', ({ node, cause }) =>
    warn(`the store of ${node} was unusable (${cause}): run ringdex check`),
  );
  events.listen('on', 'metadataRecovered', ({ controlFile }) =>
    warn(`the control file was ${controlFile}: run ringdex check`),
  );
  for (const warning of status().warnings) if (warning.includes('nodeDirs')) warn(warning);
}

async function* textOf(lines: AsyncIterable<Line>): AsyncGenerator<string, void> {
  let count = 0;
  for await (const line of lines) {
    count += 1;
    yield writeLine(line);
  }
  yield writeLine({ kind: 'end', lines: count });
}

async function* linesOf(modules: Modules, options: ExportOptions): AsyncGenerator<Line, void> {
  const { catalog, jobs, members, placement, sequencer } = modules;
  const { types, buckets } = await choose(modules, options);
  const chosen = new Set(buckets);
  const unfinished = [...jobs.values()].filter((job) => isWhereJob(job) && chosen.has(job.bucket));
  const configured = catalog.snapshot().buckets.filter(({ id }) => chosen.has(id));
  const settings: SettingLine[] = [
    ...types.map((name): SettingLine => ({ kind: 'type', type: toText(name), props: catalog.type(name).props })),
    ...configured
      .sort((one, other) => (one.id < other.id ? -1 : 1))
      .flatMap(({ id, props, indexes }): SettingLine[] => [
        ...(Object.keys(props).length > 0 ? [{ kind: 'bucket', ...dumpBucket(id), props } as const] : []),
        ...indexes.map((index) => dumpIndex(id, index)),
      ]),
    ...unfinished.map((job, at) => dumpJob(job, at + 1)),
  ];
  for (const warning of settings.flatMap((line) => warningFor(line) ?? [])) options.onWarning?.(warning);

  const nodes = [...members.values()].filter(({ leaving }) => !leaving).map(({ name }) => name);
  yield { kind: 'ringdex-dump', version: DUMP_VERSION, ringSize: placement.ringSize, nodes, nextSeqNo: sequencer.next };
  yield* settings;
  const jobIds = new Map(unfinished.map(({ id }, at) => [id, at + 1]));
  let count = 0;
  for (const bucket of buckets) {
    for await (const line of objectsOf(modules, bucket, jobIds)) {
      yield line;
      options.onProgress?.(++count);
    }
  }
}

/** The default type is in every dump, because its nVal is the cluster's. A bucket counts if it has objects or settings. */
async function choose(
  { catalog, executor, requests }: Modules,
  { type, buckets: names }: ExportOptions,
): Promise<{ types: ByteString[]; buckets: BucketId[] }> {
  const wanted = type === undefined && !names ? catalog.typeNames : [fromText(type ?? DEFAULT_TYPE)];
  if (!catalog.typeNames.includes(wanted[0]!)) throw invalidArgument(`there is no bucket type ${show(type)}`);
  const configured = catalog.snapshot().buckets.map(({ id }) => splitBucketId(id));
  const buckets: BucketId[] = [];
  for (const one of wanted) {
    const found = new Set(await executor.listBuckets(requests.begin(), one));
    for (const bucket of configured) if (bucket.type === one) found.add(bucket.name);
    const missing = names?.find((name) => !found.has(fromText(name)));
    if (missing !== undefined)
      throw invalidArgument(`there is no bucket ${show(missing)} of type ${show(toText(one))}`);
    for (const name of [...new Set(names?.map(fromText) ?? found)].sort()) buckets.push(bucketId(one, name));
  }
  return { types: [...new Set([DEFAULT_TYPE, ...wanted])], buckets };
}

async function* objectsOf(
  { executor, requests }: Modules,
  bucket: BucketId,
  jobIds: ReadonlyMap<number, number>,
): AsyncGenerator<ObjectLine, void> {
  const [request, names, readAhead] = [requests.begin(), dumpBucket(bucket), executor.joinReadAhead('objects')];
  try {
    const purpose = { output: 'objects', ignoresDeclarations: true, readAhead } as const;
    const cursor = executor.open(request, plainSelection(bucket, EVERY_KEY), { consistency: 'current' }, purpose);
    while (!cursor.isDone) {
      // The time that the reader takes does not count against the timeout.
      request.renew();
      for (const row of await cursor.next(Infinity)) {
        const object = cursor.takeObject(row);
        const jobs = object.jobs.flatMap((id) => jobIds.get(id) ?? []);
        yield {
          kind: 'object',
          ...names,
          key: dumpBytes(keyOf(row)),
          generation: object.generation,
          siblings: dumpSiblings(object.siblings),
          jobs: jobs.length > 0 ? jobs : undefined,
        };
      }
    }
  } finally {
    readAhead.release();
  }
}
