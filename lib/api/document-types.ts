// The types of paths, and of the queries, indexes and updates that use them. A path is checked when it is written, one
// step at a time. So no type is expanded into all of its paths, and a recursive or wide one costs no more than another.

type Leaf = string | number | bigint | boolean | null | undefined | Date | Uint8Array;
type Position = `${number}`;

/** A path's first name, and then the rest if it has more. `\.` is a dot within a name. */
type Split<Path extends string, Start extends string = ''> = Path extends `${infer Name}.${infer Tail}`
  ? Name extends `${infer Part}\\`
    ? Split<Tail, `${Start}${Part}.`>
    : [`${Start}${Name}`, Tail]
  : [`${Start}${Path}`];

/** One step into a value. `Every` is the step that stands for every item, or `never` if a name reaches through arrays. */
type Step<Value, Name extends string, Every> = unknown extends Value
  ? unknown
  : Value extends Leaf
    ? never
    : Value extends readonly (infer Item)[]
      ? Name extends Position | Every
        ? Item
        : [Every] extends [never]
          ? Item extends readonly unknown[]
            ? never
            : Step<Item, Name, Every>
          : never
      : Name extends keyof Value
        ? Value[Name]
        : Name extends `${infer Key extends number & keyof Value}`
          ? Value[Key]
          : never;

type Walk<Value, Path extends string, Every> = unknown extends Value
  ? unknown
  : string extends Path
    ? unknown
    : Split<Path> extends [infer Name extends string, infer Tail extends string]
      ? Walk<Step<Value, Name, Every>, Tail, Every>
      : Step<Value, Split<Path>[0], Every>;

/** The type that a query finds at a dotted path, or `never` if `Value` has no such path. */
export type ValueAt<Value, Path extends string> = Walk<Value, Path, never>;
/** The same for an update, which reaches an array's items only by a position or by `$[]`. */
type FieldAt<Value, Path extends string> = Walk<Value, Path, '$[]'>;

type Items<Field> = Field extends readonly (infer Item)[] ? Item : never;
/** A field's type, or if it is an array, that of its items. */
type Each<Field> = Field extends readonly (infer Item)[] ? Item : Field;
type Names<Value> = Value extends Leaf
  ? never
  : Value extends readonly (infer Item)[]
    ? Item extends readonly unknown[] | Leaf
      ? never
      : keyof Item & string
    : keyof Value & string;

/** The paths of one and of two steps. It is the default wherever a type has to list its paths. */
export type ShortPath<Value> = unknown extends Value
  ? string
  : Names<Value> extends infer Name extends string
    ? Name | (Name extends unknown ? `${Name}.${Names<ValueAt<Value, Name>>}` : never)
    : never;

/** What a path that `Value` lacks must be given, so that the compiler's message names it. */
export interface NoSuchPath<Path> {
  readonly noSuchPath: Path;
}

/** What an operator must be given on a field that does not suit it. */
export interface WrongField<What> {
  readonly theFieldMustBe: What;
}

type IfPath<Field, Path, Then> = [Field] extends [never] ? NoSuchPath<Path> : Then;

/** `Path` if `Value` has it, and otherwise the names that it does have. */
export type CheckedPath<Value, Path extends string> = Path extends unknown
  ? [ValueAt<Value, Path>] extends [never]
    ? Exclude<Names<Value>, Path>
    : Path
  : never;

/** A literal type widens, so that a range may end between a union's members. Numbers and bigints compare. */
type Comparable<Item> = Item extends string ? string : Item extends number | bigint ? number | bigint : Item;
type Pattern<Item> = [Extract<Item, string>] extends [never] ? never : RegExp;
type Equal<Field> =
  | Exclude<Field | Items<Field>, undefined>
  | (Each<Field> extends infer Item ? (Item extends bigint ? number : never) : never)
  | null;

/** MongoDB's operators, for a field of this type. */
export interface FieldTest<Field, Item = Each<Field>> {
  readonly $eq?: Equal<Field>;
  readonly $ne?: Equal<Field>;
  readonly $gt?: Comparable<Exclude<Item, undefined>>;
  readonly $gte?: Comparable<Exclude<Item, undefined>>;
  readonly $lt?: Comparable<Exclude<Item, undefined>>;
  readonly $lte?: Comparable<Exclude<Item, undefined>>;
  readonly $in?: readonly (Equal<Field> | Pattern<Item>)[];
  readonly $nin?: readonly (Equal<Field> | Pattern<Item>)[];
  readonly $all?: readonly (Equal<Field> | Pattern<Item> | Pick<FieldTest<Field>, '$elemMatch'>)[];
  readonly $exists?: boolean;
  readonly $type?: string | number | readonly (string | number)[];
  readonly $size?: [Items<Field>] extends [never] ? WrongField<'an array'> : number;
  readonly $mod?: [Extract<Item, number | bigint>] extends [never]
    ? WrongField<'a number'>
    : readonly [divisor: number, remainder: number];
  readonly $regex?: [Pattern<Item>] extends [never] ? WrongField<'a string'> : string | RegExp;
  readonly $options?: string;
  readonly $elemMatch?: ItemTest<Items<Field>>;
  readonly $not?: Test<Field>;
}

type ItemTest<Item> = unknown extends Item
  ? object
  : Item extends Leaf
    ? FieldTest<Item>
    : FieldTest<Item> | Where<Item>;
type Test<Field> = unknown extends Field ? unknown : Equal<Field> | Pattern<Each<Field>> | FieldTest<Field>;

interface Logical<Value, Path extends string> {
  $and?: readonly Where<Value, Path>[];
  $or?: readonly Where<Value, Path>[];
  $nor?: readonly Where<Value, Path>[];
  $comment?: string;
}

/**
 * MongoDB's query syntax, with paths that start inside the value: `{ origin: 'SFO', delay: { $gt: 15 } }`. A call infers
 * `Path`. To declare a variable with a path of over two steps, name that path in `Path`.
 */
export type Where<Value = unknown, Path extends string = ShortPath<Value>> = Logical<Value, Path> & {
  [One in Path]?: One extends keyof Logical<Value, Path>
    ? unknown
    : IfPath<ValueAt<Value, One>, One, Test<ValueAt<Value, One>>>;
};

/** Paths, each with 1 for ascending or -1 for descending. Pairs keep their order even where a path is a number. */
export type Sort<Value = unknown, Path extends string = ShortPath<Value>> =
  | { [One in Path]?: IfPath<ValueAt<Value, One>, One, 1 | -1> }
  | readonly (readonly [path: string, direction: 1 | -1])[];

/** The parts of a query that look inside values. */
export interface ValueOptions<Value = unknown, Path extends string = string> {
  readonly where?: Where<Value, Path> | undefined;
  /** Ties go by key. Each key then has one row, which has no term. */
  readonly sort?: Sort<Value, Path> | undefined;
  /** Has `where`, `sort` and `groupBy` ignore case, and how Unicode spells an accent. */
  readonly caseless?: boolean | undefined;
}

export interface FieldIndexOptions<Value = unknown, Path extends string = string, Included extends string = string> {
  /** The default joins the paths and directions, as in `origin_1_date_-1`. */
  readonly name?: string | undefined;
  /** Index only the objects that pass. A query uses the index if its own `where` asks for as much. */
  readonly where?: Where<Value, Path> | undefined;
  /** More paths for the entries to carry, so that a query which needs only the index's paths reads no object. */
  readonly include?: readonly CheckedPath<Value, Included>[] | undefined;
  /** Index text without its case, for `unique` and for queries that say `caseless: true`. */
  readonly caseless?: boolean | undefined;
}

/** One field of an aggregate's results. */
export type Measure<Path extends string = string> =
  | { readonly $count: true }
  | { readonly $sum: Path }
  | { readonly $avg: Path }
  | { readonly $min: Path }
  | { readonly $max: Path };

type NumericPath<Value, Path extends string> =
  unknown extends ValueAt<Value, Path>
    ? Path
    : [Extract<Each<ValueAt<Value, Path>>, number | bigint>] extends [never]
      ? NoSuchPath<`${Path}, as a number`>
      : Path;

/** `Compute`, if `Value` has each of its paths, and has numbers where they are summed. */
export type CheckedCompute<Value, Compute> = {
  readonly [Name in keyof Compute]: {
    readonly [Op in keyof Compute[Name]]: Compute[Name][Op] extends infer Path extends string
      ? Op extends '$sum' | '$avg'
        ? NumericPath<Value, Path>
        : IfPath<ValueAt<Value, Path>, Path, Path>
      : true;
  };
};

type Measured<Value, One> = One extends { readonly $count: true }
  ? number
  : One extends { readonly $avg: string }
    ? number | null
    : One extends { readonly $sum: infer Path extends string }
      ? number | Extract<Each<ValueAt<Value, Path>>, bigint>
      : Exclude<Each<ValueAt<Value, One[keyof One] & string>>, undefined> | null;

/** A field that may be missing forms a group under null. */
type Grouped<Value, Path extends string> = Path extends keyof Value
  ? Exclude<Value[Path], undefined> | (undefined extends Value[Path] ? null : never)
  : Exclude<ValueAt<Value, Path>, undefined> | Exclude<ValueAt<Value, Path>, undefined>[] | null;

/** One group's result: what its objects have at each path of `groupBy`, and each field of `compute`. */
export type AggregateRow<Value, GroupPath extends string, Compute> = {
  readonly group: { readonly [Path in GroupPath]: unknown extends Value ? unknown : Grouped<Value, Path> };
} & { readonly [Name in keyof Compute]: Measured<Value, Compute[Name]> };

type ByPath<Value, Path extends string, Op> = {
  readonly [One in Path]?: IfPath<
    FieldAt<Value, One>,
    One,
    unknown extends FieldAt<Value, One> ? Loose<Op> : Operand<FieldAt<Value, One>, Op>
  >;
};
type Loose<Op> = Op extends '$inc' ? number | bigint : unknown;
type Operand<Field, Op> = Op extends '$inc'
  ? [Extract<Field, number | bigint>] extends [never]
    ? WrongField<'a number'>
    : number | Extract<Field, bigint>
  : Op extends '$push'
    ? [Items<Field>] extends [never]
      ? WrongField<'an array'>
      : Items<Field> | { readonly $each: readonly Items<Field>[] }
    : Op extends '$pull'
      ? Items<Field> | Pattern<Items<Field>> | ItemTest<Items<Field>>
      : Op extends '$unset'
        ? unknown
        : Exclude<Field, undefined>;

/** MongoDB's update operators, by dotted paths within the value. */
export interface ValueOperators<Value = unknown, Path extends string = string, Unset extends string = Path> {
  /** A missing field counts as 0. */
  readonly $inc?: ByPath<Value, Path, '$inc'> | undefined;
  readonly $set?: (unknown extends Value ? object : never) | ByPath<Value, Path, '$set'> | undefined;
  readonly $unset?: ByPath<Value, Path, '$unset'> | readonly UnsetPath<Value, Unset>[] | undefined;
  /** These set the field if it is missing, or if the operand is less, or greater, than what it holds. */
  readonly $min?: ByPath<Value, Path, '$set'> | undefined;
  readonly $max?: ByPath<Value, Path, '$set'> | undefined;
  /** These add an item, or `{ $each: items }`, to an array, which they create if need be. */
  readonly $push?: ByPath<Value, Path, '$push'> | undefined;
  readonly $addToSet?: ByPath<Value, Path, '$push'> | undefined;
  /** Removes the items that equal a value, or that pass a test. */
  readonly $pull?: ByPath<Value, Path, '$pull'> | undefined;
}

type UnsetPath<Value, Path extends string> = Path extends unknown
  ? [FieldAt<Value, Path>] extends [never]
    ? never
    : Path
  : never;

type Tails<Steps, Name> = Steps extends [Name, infer Tail extends string] ? Tail : never;

/** The parts of `Value` that the dotted paths name. */
export type Projected<Value, Path extends string> = unknown extends Value
  ? unknown
  : Value extends readonly (infer Item)[]
    ? Projected<Item, Path>[]
    : Value extends Date | Uint8Array
      ? undefined
      : Value extends object
        ? string extends Path
          ? { [Name in keyof Value]?: unknown }
          : {
              [Name in keyof Value as Name & Split<Path>[0]]: [Name] extends Split<Path>
                ? Value[Name]
                : Projected<Value[Name], Tails<Split<Path>, Name>>;
            }
        : undefined;
