// Works out a write's entries, so that none disagrees with the value and no other writer's are erased. It is pure.
import { type IndexDeclaration, isMaintained, isYielding } from '../index/declaration.js';
import { type Derived, type Deriver, type Entry, fieldOfEntry, tryDerive } from '../index/entries.js';
import { asBuffer, type ByteString, toText } from '../util/bytes.js';
import { RingdexError } from '../util/errors.js';
import { belongsTo, checkEntryCount, refuseDeclared, wouldErase, yielded, yields } from './declared.js';
import { type Content, type Origin, ORIGINS, originsOf, withOrigins } from './record.js';

/** What a write says of its entries, besides listing them in its content as given or derived. */
export interface EntryRequest {
  /** A `'rewrite'` is a put with a context, so its writer has read the object. An update passes on what is stored. */
  readonly kind: 'put' | 'rewrite' | 'update';
  /** The fields that the writer named, with terms or without. Undefined if it passed no `indexes` at all. */
  readonly named: readonly ByteString[] | undefined;
  readonly deriver: Deriver | undefined;
  /** The fields that the handle's function names for the new value. */
  readonly derivedFields: readonly ByteString[];
  /** The siblings that the put's `indexes` were read from. They may be older versions, or another bucket's. */
  readonly passedBack?: readonly Content[];
  /** The stored siblings that the write leaves standing. */
  readonly surviving?: readonly Content[];
  /** The entries that an update adds. They are given anew, whatever is stored. */
  readonly added?: readonly Entry[];
  /** An update that leaves the value as it is. */
  readonly isSameValue?: boolean;
}

/** Whether a write's entries depend on the object that it replaces, so that the write must read that object. */
export function needsStoredEntries({ kind, named, deriver }: EntryRequest): boolean {
  return named === undefined ? kind !== 'put' : named.length > 0 && deriver !== undefined;
}

/** The content with the entries to store. It throws, naming the index, if the right ones cannot be worked out. */
export function resolveEntries(
  content: Content,
  request: EntryRequest,
  stored: readonly Content[],
  indexes: readonly IndexDeclaration[],
): Content {
  const isPlain =
    indexes.length === 0 && !request.passedBack?.length && stored.every((sibling) => cannotMatter(sibling, request));
  return isPlain ? content : new Resolver(content, request, stored, indexes).resolve();
}

/** Whether the write can ignore a stored sibling's entries. Most puts can, and so skip the `Resolver`. */
function cannotMatter({ entries, origins }: Content, { kind, named, deriver }: EntryRequest): boolean {
  if (entries.length === 0 || (kind === 'put' && named === undefined)) return true;
  return named !== undefined && kind !== 'update' && !deriver && origins !== undefined && !/[^g]/.test(origins);
}

/** A stored entry, with the sibling that has it. */
interface HeldEntry {
  readonly origin: Origin;
  readonly sibling: Content;
}

function heldIn(siblings: readonly Content[]): Map<Entry, HeldEntry> {
  const held = new Map<Entry, HeldEntry>();
  for (const sibling of siblings)
    for (const [entry, origin] of originsOf(sibling)) held.set(entry, { origin, sibling });
  return held;
}

class Resolver {
  readonly #held: ReadonlyMap<Entry, HeldEntry>;
  readonly #passedBack: ReadonlyMap<Entry, HeldEntry>;
  readonly #sameValues = new Map<Content, boolean>();
  readonly #rederived = new Map<Content, Derived | undefined>();

  constructor(
    private readonly content: Content,
    private readonly request: EntryRequest,
    stored: readonly Content[],
    private readonly indexes: readonly IndexDeclaration[],
  ) {
    this.#held = heldIn(stored);
    this.#passedBack = heldIn(request.passedBack ?? []);
  }

  resolve(): Content {
    const offered = originsOf(this.content);
    const resolved = new Map<Entry, Origin>();
    for (const entry of yielded(this.content, this.indexes.filter(isYielding))) {
      resolved.set(entry, this.#originOfYielded(entry, offered.get(entry)));
    }
    for (const [entry, origin] of offered) {
      if (resolved.has(entry)) continue;
      const index = this.#indexOf(entry);
      const kept = index && isYielding(index) ? this.#drop(entry, index) : this.#passOn(entry, origin, index);
      if (kept) resolved.set(entry, kept);
    }
    if (this.request.kind === 'rewrite') this.#refuseErasure(resolved);
    for (const index of this.indexes) this.#refuseBypass(index);
    checkEntryCount(resolved);
    return withOrigins(this.content, resolved);
  }

  /** A term that a writer gave keeps that origin even if a path yields it too, so that dropping the index leaves it. */
  #originOfYielded(entry: Entry, offered: Origin | undefined): Origin {
    const held = this.#passedBack.get(entry) ?? (this.request.kind === 'put' ? undefined : this.#held.get(entry));
    return offered === ORIGINS.derived ? offered : (held?.origin ?? offered ?? ORIGINS.yielded);
  }

  /** Drops a term that the field's path does not yield. Throws unless the term is left over from an earlier value. */
  #drop(entry: Entry, index: IndexDeclaration): undefined {
    const held = this.#held.get(entry);
    if (!held && !this.#passedBack.has(entry) && this.request.kind === 'put') refuseDeclared([index.field], [index]);
    // A term from elsewhere is not erased during a build, which has yet to reach this object and will fail on it.
    const isForeign = held && index.state === 'building' && !belongsTo(index, held.origin);
    if (isForeign && !yields(held.sibling, index, entry)) throw wouldErase(index);
    return undefined;
  }

  /** The origin to keep an entry under, or undefined if it came from the old value and goes with it. */
  #passOn(entry: Entry, offered: Origin, index: IndexDeclaration | undefined): Origin | undefined {
    const held = this.#passedBack.get(entry) ?? this.#held.get(entry);
    if (!held || offered === ORIGINS.derived || this.request.added?.includes(entry)) return offered;
    if (belongsTo(index, held.origin)) {
      // A copy to a bucket that does not declare the index keeps the entry, until the value changes.
      if (this.#passedBack.has(entry)) return !index && this.#keepsValue(held) ? held.origin : undefined;
      const isGivenAnew = this.request.kind === 'put' && index && yields(this.content, index, entry);
      return isGivenAnew ? offered : undefined;
    }
    if (this.#isHandlesOwn(entry, held)) return undefined;
    if (held.origin !== ORIGINS.derived) return this.request.kind === 'put' ? offered : held.origin;
    if (this.#keepsValue(held)) return held.origin;
    throw refusal(
      fieldOfEntry(entry),
      "was derived by another handle's indexes function, which this write cannot run on the new value",
      'write through that handle, or take its terms out with removeIndexes',
    );
  }

  /** A sibling may have thousands of entries and a large value, so the values are compared once. */
  #keepsValue({ sibling }: HeldEntry): boolean {
    if (!this.#sameValues.has(sibling))
      this.#sameValues.set(sibling, asBuffer(sibling.value).equals(this.content.value));
    return this.#sameValues.get(sibling)!;
  }

  /** Whether this handle's function produced a stored entry. That is found by running it on the old value. */
  #isHandlesOwn(entry: Entry, { origin, sibling }: HeldEntry): boolean {
    const { deriver, derivedFields } = this.request;
    const field = fieldOfEntry(entry);
    if (!deriver || derivedFields.includes(field)) return deriver !== undefined;
    if (!this.#rederived.has(sibling)) this.#rederived.set(sibling, tryDerive(deriver, sibling));
    const old = this.#rederived.get(sibling);
    return Boolean(origin === ORIGINS.derived ? old?.fields.includes(field) : old?.entries.includes(entry));
  }

  /** Throws if a put with a context would erase entries that are not its handle's, unless it asks for that. */
  #refuseErasure(resolved: ReadonlyMap<Entry, Origin>): void {
    const { named, surviving = [] } = this.request;
    const standing = new Set(surviving.flatMap(({ entries }) => entries));
    for (const [entry, held] of this.#held) {
      const [field, index] = [fieldOfEntry(entry), this.#indexOf(entry)];
      if (resolved.has(entry) || standing.has(entry) || (index && isYielding(index)) || belongsTo(index, held.origin))
        continue;
      const isMeant = named && (held.origin !== ORIGINS.derived || named.length === 0 || named.includes(field));
      if (isMeant || this.#isHandlesOwn(entry, held)) continue;
      throw held.origin === ORIGINS.derived
        ? refusal(
            field,
            "was derived by another handle's indexes function, and this put would erase the object's entries",
            'write through that handle, or pass indexes: {} to clear them',
          )
        : refusal(
            field,
            "is not named by this put, which names no indexes and would erase the object's entries",
            'pass the indexes to keep, or indexes: {} to clear them',
          );
    }
  }

  /** Throws if a write ignores a unique index that another function feeds, as it could store an unseen duplicate. */
  #refuseBypass(index: IndexDeclaration): void {
    const { named, deriver, derivedFields, isSameValue } = this.request;
    const { field, derivedBy } = index;
    if (!index.unique || derivedBy === undefined || !isMaintained(index) || deriver?.id === derivedBy) return;
    if (isSameValue || derivedFields.includes(field) || named?.includes(field)) return;
    throw refusal(
      field,
      "is unique, and takes its terms from another handle's indexes function",
      'write through that handle, give the terms, or call createIndex again if the function has changed',
    );
  }

  #indexOf(entry: Entry): IndexDeclaration | undefined {
    const field = fieldOfEntry(entry);
    return this.indexes.find((index) => index.field === field);
  }
}

function refusal(field: ByteString, problem: string, advice: string): RingdexError {
  return new RingdexError('INVALID_INDEX', `${toText(field)} ${problem}: ${advice}`);
}
