import { type AccessPlan, type AccessRequest, planAccess } from '../document/access.js';
import { inputPaths } from '../document/aggregate.js';
import { pathsOf } from '../filter/parse.js';
import type { IndexDeclaration } from '../index/declaration.js';
import { type Expression, isCondition } from '../index/expression.js';
import { hiddenField, isKeyField } from '../index/term.js';
import type { Catalog } from '../metadata/catalog.js';
import { isStructured } from '../object/value.js';
import { isRanked, type ScanSpec, type Selection, valuePaths } from '../protocol/scan.js';

/** What a query's output needs of each match. */
export interface Output extends Pick<ScanSpec, 'output' | 'aggregation'> {
  /** The paths that its rows show, if they need no more of an object. */
  readonly paths?: readonly (readonly string[])[] | undefined;
}

/** Keeps one query's choice of field and path indexes in step with the bucket's declarations. */
export class AccessPlanner {
  readonly request: AccessRequest;
  readonly #needsAccess: boolean;
  #declared: readonly IndexDeclaration[] | undefined;
  #plan: AccessPlan | undefined;

  private constructor(
    private readonly catalog: Catalog,
    private readonly selection: Selection,
    output: Output,
  ) {
    this.request = requestOf(selection, output);
    this.#needsAccess = isRanked(selection) || output.aggregation !== undefined;
  }

  /** Undefined for a query whose own conditions say what to read, and whose rows come in the order of those. */
  static of(catalog: Catalog, selection: Selection, output: Output): AccessPlanner | undefined {
    const { byValue, filter, keys, nearest, where } = selection;
    const isScan = isOnKeys(where) && !keys && (byValue?.where ?? filter) !== undefined;
    // A `nearest` has a search of its own, unless it is among listed keys.
    if (nearest && !keys) return undefined;
    const isPlanned = isScan || isRanked(selection) || output.aggregation !== undefined;
    return isPlanned ? new AccessPlanner(catalog, selection, output) : undefined;
  }

  /** The plan for the next round. It is undefined if no index helps, and the rows are those of a plain scan. */
  get plan(): AccessPlan | undefined {
    const { indexes } = this.catalog.settings(this.selection.bucket);
    if (indexes !== this.#declared) this.#plan = planAccess(this.request, (this.#declared = indexes));
    return this.#needsAccess || this.#plan!.indexes.length > 0 ? this.#plan : undefined;
  }

  /** An index that would serve the query if its build had ended well. */
  get unready(): IndexDeclaration | undefined {
    const { indexes } = this.catalog.settings(this.selection.bucket);
    const wouldServe = (index: IndexDeclaration): boolean =>
      planAccess(this.request, [{ ...index, state: 'ready' }]).route.indexes.length > 0;
    return indexes.find((index) => (index.state === 'building' || index.state === 'failed') && wouldServe(index));
  }

  /** Whether the bucket has an index of this name. */
  has(name: string): boolean {
    return this.catalog.index(this.selection.bucket, hiddenField(name).bytes) !== undefined;
  }

  /** The same as `plan`, for a scan, which reads no range if it has a list of keys. */
  planFor({ listed, selection }: ScanSpec): Pick<AccessPlan, 'access' | 'indexes'> | undefined {
    if (listed) return undefined;
    if (!selection.keys) return this.plan;
    return this.#needsAccess ? { access: { ranges: [], isCostly: true }, indexes: [] } : undefined;
  }

  /** Whether what was read by a plan counts. A drop changes the declaration before it removes any entry. */
  isSound({ indexes }: Pick<AccessPlan, 'indexes'>): boolean {
    const declared: readonly IndexDeclaration[] = this.catalog.settings(this.selection.bucket).indexes;
    return indexes.every((index) => declared.includes(index));
  }
}

function isOnKeys(where: Expression): boolean {
  return isCondition(where) && isKeyField(where.field);
}

function requestOf(
  { where, byValue, filter, encoding }: Selection,
  { output, aggregation, paths }: Output,
): AccessRequest {
  const { sort = [], caseless = false } = byValue ?? {};
  const ofFilter = filter ? pathsOf(filter) : [];
  // Through other handles a filter sees no fields.
  const seesFields = isStructured(encoding);
  const isOfValueAlone = isOnKeys(where) && ofFilter.every(([root]) => seesFields && root === 'value');
  const tested = [
    ...ofFilter.map((steps) => steps.slice(1)),
    ...(byValue ? valuePaths(byValue) : []),
    ...(aggregation ? inputPaths(aggregation) : []),
  ];
  return {
    conditions: where,
    where: byValue?.where ?? {},
    filter: seesFields ? filter : undefined,
    sort,
    caseless,
    tested: isOfValueAlone ? tested : undefined,
    shown: output === 'objects' ? paths : [],
  };
}
