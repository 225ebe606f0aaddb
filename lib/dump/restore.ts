// Makes a new cluster from a dump.
import { parseShape, withDefaults } from '../api/cluster-options.js';
import type { AssemblyOptions } from '../cluster/assemble.js';
import { openOnMachine } from '../cluster/open.js';
import { DEFAULT_TYPE } from '../metadata/catalog.js';
import { invalidArgument, RingdexError, show } from '../util/errors.js';
import {
  atLine,
  damaged,
  describeBucket,
  forLine,
  type HeaderLine,
  type Line,
  type Numbered,
  type ObjectLine,
  type SettingLine,
} from './format.js';
import { readLines } from './lines.js';
import { Loader, type RestoreCounts } from './loader.js';
import { isTiedToRing, warningFor } from './settings.js';
import { buildBeside } from './staging.js';

export interface RestoreOptions {
  /** The defaults are the dump's. */
  readonly nodes?: number | undefined;
  readonly ringSize?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((objects: number) => void) | undefined;
}

export interface RestoreResult extends RestoreCounts {
  readonly nodes: number;
  readonly ringSize: number;
  /** There is one for each job that is unfinished, and for each index that is not ready. */
  readonly warnings: readonly string[];
}

/** No client is waiting, so only a disk that has stopped should time a write out. */
const TIMEOUT_MS = 120_000;

/** `dir` must be new or empty. It holds the whole cluster once this resolves, and is as it was if this rejects. */
export function restoreDump(
  dir: string,
  input: AsyncIterable<Uint8Array>,
  options: RestoreOptions = {},
): Promise<RestoreResult> {
  return buildBeside(dir, options.signal, async (path) => {
    const lines = readLines(input);
    const head = await readHead(lines);
    const assembly = assemblyOf(head, options);
    const { nodes, owners } = assembly.shape;
    const isResized = owners.length !== head.header.line.ringSize;
    const settings = head.settings.map(({ number, line }) => ({
      number,
      line: isResized && isTiedToRing(line) ? { ...line, task: null } : line,
    }));
    const location = { dir: path, nodeDirs: {}, vet: () => {}, resumesJobs: false };
    const modules = await openOnMachine(location, undefined, assembly);
    try {
      const loader = new Loader(modules, options.signal);
      await loader.loadSettings(settings);
      const counts = await loader.loadObjects(objectsOf(head.firstObject, lines), options.onProgress);
      await loader.loadUnfinished(settings);
      await modules.settler.settle({ signal: options.signal });
      const down = modules.status().nodes.find(({ state }) => state !== 'up');
      if (down) throw new RingdexError('IO_ERROR', `the store of node ${down.name} failed during the restore`);
      const warnings = settings.flatMap(({ line }) => warningFor(line) ?? []);
      return { ...counts, nodes: nodes.length, ringSize: owners.length, warnings };
    } finally {
      await modules.lifecycle.close();
    }
  });
}

/** What comes before the objects. A cluster holds all of that in memory anyway. */
interface Head {
  readonly header: Numbered<HeaderLine>;
  readonly settings: readonly Numbered<SettingLine>[];
  readonly firstObject: Numbered<ObjectLine> | undefined;
}

async function readHead(lines: AsyncIterator<Numbered<Line>, void>): Promise<Head> {
  const header = (await lines.next()).value as Numbered<HeaderLine>;
  const settings: Numbered<SettingLine>[] = [];
  for (let next = await lines.next(); !next.done; next = await lines.next()) {
    const { number, line } = next.value;
    if (line.kind === 'object') return { header, settings, firstObject: { number, line } };
    if (line.kind === 'ringdex-dump' || line.kind === 'end') throw misplaced(next.value);
    settings.push({ number, line });
  }
  return { header, settings, firstObject: undefined };
}

async function* objectsOf(
  first: Head['firstObject'],
  rest: AsyncIterable<Numbered<Line>>,
): AsyncGenerator<Numbered<ObjectLine>, void> {
  if (first) yield first;
  for await (const { number, line } of rest) {
    if (line.kind !== 'object') throw misplaced({ number, line });
    yield { number, line };
  }
}

function misplaced({ number, line }: Numbered<Line>): unknown {
  return atLine(number, damaged(`a line of kind ${line.kind} cannot come here`));
}

function assemblyOf({ header, settings }: Head, options: RestoreOptions): AssemblyOptions {
  const dumped = header.line;
  forLine(header.number, () => parseShape({ nodes: dumped.nodes, ringSize: dumped.ringSize }));
  const { nodes = dumped.nodes, ringSize = dumped.ringSize } = options;
  const assembly = withDefaults({ nodes, ringSize, sync: false, antiEntropy: false, timeoutMs: TIMEOUT_MS });
  let { shape } = assembly;
  for (const { number, line } of settings) {
    if (line.kind !== 'type' && line.kind !== 'bucket') continue;
    const { nVal } = line.props;
    if (nVal !== undefined && nVal > ringSize) {
      const subject = line.kind === 'type' ? `bucket type ${show(line.type)}` : describeBucket(line);
      throw invalidArgument(
        `${subject} has nVal ${nVal}, which a ring of ${ringSize} cannot hold: choose a larger ring size`,
      );
    }
    if (line.kind === 'type' && line.type === DEFAULT_TYPE)
      shape = forLine(number, () => parseShape({ nodes, ringSize, nVal }));
  }
  return { ...assembly, shape, firstSeqNo: dumped.nextSeqNo };
}
