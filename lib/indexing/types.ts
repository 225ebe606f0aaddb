// What `listIndexes` reports. Users see this type too, so the file imports nothing.

export interface IndexDefinition {
  readonly name: string;
  readonly path: string | undefined;
  /** These four are present for a field index. */
  readonly keys?: Record<string, 1 | -1>;
  readonly include?: string[];
  readonly where?: Record<string, unknown> | undefined;
  readonly caseless?: boolean;
  readonly lookup: boolean;
  readonly unique: boolean;
  readonly resident: boolean;
  readonly state: 'building' | 'ready' | 'failed' | 'dropping';
}
