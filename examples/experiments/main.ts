const names = [
  'returning-node',
  'wiped-node',
  'paused-node',
  'split-network',
  'join-under-load',
  'availability',
  'sweep',
];
const chosen = process.argv.slice(2);

if (!chosen.every((name) => names.includes(name))) {
  console.error(
    `Usage: npm run experiments -- [NAME]...\nNames: ${names.join(', ')}. With none named, all of them run.`,
  );
  process.exit(2);
}
for (const name of chosen.length > 0 ? chosen : names) await import(`./${name}.js`);
