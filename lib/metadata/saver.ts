import { ignoreFailure, InvariantError, messageOf, RingdexError } from '../util/errors.js';

/** What is saved, and how. */
export interface Saved<State> {
  live(): State;
  /** A copy of the live state, which can be changed with no effect. It need be good only until the saver next waits. */
  draft(): State;
  /** It must encode the state before it first waits. */
  write(state: State): Promise<void>;
}

interface Commit<State> {
  readonly change: (state: State) => unknown;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * Writes the metadata, one version at a time. Changes made while one write is under way share the next.
 *
 * A change that a caller asks for goes through `commit`, and is stored before it takes effect. What the cluster only
 * observes, such as who holds a write, is noted with `touch`, and nothing relies on it until `save` has resolved.
 */
export class Saver<State> {
  #revision = 0;
  #saved = 0;
  #saving: Promise<void> | undefined;
  #commits: Commit<State>[] = [];
  /** Why the latest write failed, if it did. */
  failure: string | undefined;

  constructor(private readonly subject: Saved<State>) {}

  /** Goes up with every change. */
  get revision(): number {
    return this.#revision;
  }

  /** Notes a change, and returns the revision that includes it. */
  touch(): number {
    return ++this.#revision;
  }

  isSaved(revision: number): boolean {
    return this.#saved >= revision;
  }

  /** Resolves once the write that is under way has ended, and so its commits have taken effect or failed. */
  async idle(): Promise<void> {
    await this.#saving?.catch(ignoreFailure);
  }

  async save(revision: number = this.touch()): Promise<void> {
    // A write that began before this call may fail for a reason that has passed.
    if (this.#saving && !this.isSaved(revision)) await this.#saving.catch(ignoreFailure);
    while (!this.isSaved(revision)) await this.#write();
  }

  /**
   * Makes a change to a draft, stores the draft, and only then makes the same change to the live state. So `change`
   * runs twice, and must touch nothing but the state that it is given. It may refuse by throwing, before it changes
   * anything. If this rejects, the change has not been made.
   */
  commit<Result>(change: (state: State) => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#commits.push({ change, resolve, reject }) === 1) void this.#flush(this.#commits);
    });
  }

  /** The commits learn of a failure from the write that takes them. */
  async #flush(commits: readonly Commit<State>[]): Promise<void> {
    // Lets the other commits of this turn join.
    await Promise.resolve();
    while (this.#commits === commits) await this.#write().catch(ignoreFailure);
  }

  #write(): Promise<void> {
    return (this.#saving ??= this.#writeOnce().finally(() => {
      this.#saving = undefined;
    }));
  }

  async #writeOnce(): Promise<void> {
    const queued = this.#commits;
    if (queued.length === 0) return this.#store(this.subject.live());
    this.#commits = [];
    const draft = this.subject.draft();
    const accepted = queued.filter(({ change, reject }) => succeeds(() => change(draft), reject));
    if (accepted.length === 0) return;
    const refusals: (() => void)[] = [];
    try {
      await this.#store(draft);
      for (const { change, resolve, reject } of accepted) {
        succeeds(
          () => resolve(change(this.subject.live()) as never),
          (error) => refusals.push(() => reject(error)),
        );
      }
    } catch (error) {
      refusals.push(...accepted.map((commit) => (): void => commit.reject(error)));
      throw error;
    } finally {
      if (refusals.length > 0) await this.#retract();
      for (const refuse of refusals) refuse();
    }
  }

  /** A refused change may have reached the disk. If it cannot be overwritten now, the next save does that. */
  async #retract(): Promise<void> {
    this.touch();
    await this.#store(this.subject.live()).catch(ignoreFailure);
  }

  async #store(state: State): Promise<void> {
    const revision = this.#revision;
    await this.subject.write(state).catch((cause: unknown) => {
      if (cause instanceof InvariantError) throw cause;
      this.failure = `the control file cannot be written: ${messageOf(cause)}`;
      throw new RingdexError('QUORUM_UNMET', this.failure, { cause });
    });
    this.failure = undefined;
    this.#saved = revision;
  }
}

function succeeds(work: () => unknown, onError: (error: unknown) => void): boolean {
  try {
    work();
    return true;
  } catch (error) {
    onError(error);
    return false;
  }
}
