import type { Command } from 'commander';

export function addDumpCommands(_program: Command): void {}
