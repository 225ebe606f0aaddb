// Chooses the indexes that answer a query's `where`, `filter` and `sort`. The choice changes the cost, and never the rows.
import type { Filter } from '../filter/parse.js';
import { pathOf } from '../filter/path.js';
import { EVERY_KEY } from '../index/condition.js';
import { type IndexDeclaration, type OrderedPath, readsValues } from '../index/declaration.js';
import type { Expression } from '../index/expression.js';
import { limits } from '../util/limits.js';
import { type Bound, boundsOf, clausesOf, type Facts, isSamePath } from './bounds.js';
import { throughFields } from './field-route.js';
import { throughPath } from './path-route.js';
import type { IndexRange } from './ranges.js';
import { bestOf, type Needs, type Route, routeOfConditions, unionOf, viewRank } from './routes.js';

/** How vnodes are to find a query's rows. It is plain data. */
export interface Access {
  readonly ranges: readonly IndexRange[];
  /**
   * Ranges that are less narrow, and in the rows' order. If the narrow ones prove large, a page is found sooner here, so
   * a vnode reads both by turns once it has read `headStart` entries of the narrow ones.
   */
  readonly rival?: { readonly ranges: readonly IndexRange[]; readonly headStart: number } | undefined;
  /** A chunk may cost a pass over far more entries than it has rows, so chunks should be as large as memory allows. */
  readonly isCostly: boolean;
}

export interface AccessPlan {
  readonly access: Access;
  readonly route: Route;
  /** The declarations that must stay as they are for an answer to count. */
  readonly indexes: readonly IndexDeclaration[];
}

export interface AccessRequest extends Needs {
  /** The query's conditions on Riak-style indexes, which for a scan of the bucket is `$key`. */
  readonly conditions: Expression;
  /** Both must hold. One sibling may pass the one and another the other, so a route may rest on only one of them. */
  readonly where: Filter;
  readonly filter: Filter | undefined;
}

/** Only so many of a filter's `$or`s are tried as routes, each with at most this many branches. */
const [ORS_MAX, BRANCHES_MAX] = [4, 256];

/** Reading an object costs several entries, so ranges whose views spare that get longer to prove themselves. */
const HEAD_STARTS = { bare: 64, withViews: 1024, withInclude: 4096 };

export function planAccess(request: AccessRequest, declared: readonly IndexDeclaration[]): AccessPlan {
  const usable = declared.filter((index) => index.state === 'ready' && readsValues(index));
  const { where, filter, caseless } = request;
  const routes = routesOf(where, { clauses: [], bounds: [], caseless, givesPlace: true }, usable, request);
  if (filter)
    routes.push(...routesOf(filter, { clauses: [], bounds: [], caseless: false, givesPlace: false }, usable, request));
  const [scan, own] = [routeOfConditions(EVERY_KEY, request)!, routeOfConditions(request.conditions, request)];

  const helps = (one: Route): boolean => one.narrowness > 0 || one.isOrdered || viewRank(one) > 0;
  const route = bestOf([...(own?.narrowness ? [own] : []), ...routes.filter(helps)]) ?? scan;
  const ordered = [...routes, own ?? scan, scan].filter(({ isOrdered }) => isOrdered);
  const rival = route.isOrdered ? undefined : bestOf(ordered);
  const includes = route.indexes.some(({ fields }) => fields?.include.length);
  const headStart =
    HEAD_STARTS[
      viewRank(route) === 0 || (rival && viewRank(rival) > 0) ? 'bare' : includes ? 'withInclude' : 'withViews'
    ];
  const access = {
    ranges: route.ranges,
    rival: rival && { ranges: rival.ranges, headStart },
    isCostly: !route.ranges.every(({ order }) => order?.isTotal),
  };
  return { access, route, indexes: [...route.indexes, ...(rival?.indexes ?? [])] };
}

/** The routes for values of which `outer` is known, and that pass a filter. Each `$or` gives one, of its branches' best. */
function routesOf(filter: Filter, outer: Facts, indexes: readonly IndexDeclaration[], needs: Needs): Route[] {
  if (indexes.length === 0) return [];
  const own = clausesOf(filter);
  const facts = { ...outer, clauses: [...outer.clauses, ...own], bounds: [...outer.bounds, ...boundsOf(own)] };
  const ors = own.filter(({ operator, operand }) => operator === '$or' && (operand as Filter[]).length <= BRANCHES_MAX);
  const ofBranch = (branch: Filter): Route | undefined => bestOf(routesOf(branch, facts, indexes, needs));
  const unions = ors.slice(0, ORS_MAX).map(({ operand }) => unionOf((operand as Filter[]).map(ofBranch)));
  const direct = indexes.map((index) =>
    index.fields ? throughFields(index, index.fields, facts, needs) : throughPath(index, facts, needs),
  );
  return [...direct, ...unions].filter((route) => route !== undefined);
}

/** The index that would serve a query best: its equalities, then its sort, then a range. It is empty if none would. */
export function idealKeys({ where, filter = {}, sort }: AccessRequest): OrderedPath[] {
  const bounds = boundsOf([...clausesOf(where), ...clausesOf(filter)]);
  const ascending = ({ steps }: Bound): OrderedPath => ({ steps, direction: 1 });
  const fixed = bounds.filter(({ operator }) => operator === 'in').map(ascending);
  const bounded = bounds.filter(({ operator }) => operator !== 'in').map(ascending);
  const isSorted = ({ steps }: OrderedPath): boolean => sort.some((key) => isSamePath(key.steps, steps));
  const keys = [...fixed.filter((key) => !isSorted(key)), ...(sort.length > 0 ? sort : bounded.slice(0, 1))];
  return [...new Map(keys.map((key) => [pathOf(key.steps), key])).values()].slice(0, limits.orderedPathsMax);
}
