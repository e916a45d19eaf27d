/** Biome's configuration refuses what docs/architecture.md says it does, and nothing more. */
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { expect, it } from 'vitest';

const [, source] = readFileSync('docs/architecture.md', 'utf8').split('\n## Source\n');
const LAYERS = [...source.matchAll(/^\| `((?:lib\/)?\w+)` \|/gm)].map(([, folder]) => folder);

/** Lints these files in a project of their own, and returns the paths that `rule` refuses. */
function refused(rule, files) {
  const root = mkdtempSync(join(tmpdir(), 'fairlead-layers-'));
  const { vcs: _, $schema: __, ...config } = JSON.parse(readFileSync('biome.json', 'utf8'));
  for (const [path, text] of [['biome.json', JSON.stringify(config)], ...files]) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  const flags = ['lint', '--reporter=github', '--max-diagnostics=none'];
  const { stdout } = spawnSync(resolve('node_modules/.bin/biome'), flags, { cwd: root });
  rmSync(root, { recursive: true });
  const lines = `${stdout}`.split('\n').filter((line) => line.startsWith('::error'));
  return files
    .map(([path]) => path)
    .filter((path) => lines.some((line) => line.includes(rule) && line.includes(`${path},`)));
}

const importing = (from, name, specifier) => [
  `${from}/${name.replaceAll('/', '-')}.ts`,
  `export { thing } from '${specifier}';\n`,
];

it('lets imports point only down the list of folders', () => {
  expect(LAYERS).toHaveLength(13);
  const pairs = LAYERS.flatMap((from) =>
    LAYERS.filter((to) => to !== from).map((to) => [from, to]),
  );
  const fileOf = ([from, to]) => importing(from, to, `${relative(from, to)}/thing.js`);
  const forbidden = pairs.filter(
    ([from, to]) =>
      LAYERS.indexOf(to) < LAYERS.indexOf(from) ||
      (to === 'lib/local' && from !== 'lib/cli') ||
      (from === 'lib/forwarder' && to !== 'lib/messages'),
  );
  expect(refused('noRestrictedImports', pairs.map(fileOf))).toEqual(
    forbidden.map((pair) => fileOf(pair)[0]),
  );
});

it.each(['ec2', 'elastic-load-balancing', 'elastic-load-balancing-v2'])(
  'keeps the %s SDK in lib/aws and lib/local',
  (name) => {
    const fileOf = (layer) => importing(layer, name, `@aws-sdk/client-${name}`);
    const others = LAYERS.filter((layer) => layer !== 'lib/aws' && layer !== 'lib/local');
    expect(refused('noRestrictedImports', LAYERS.map(fileOf))).toEqual(
      others.map((layer) => fileOf(layer)[0]),
    );
  },
);

it("keeps the commands out of the reconciler's stages", () => {
  const files = ['service/desire', 'preview'].map((name) =>
    importing('lib/cli/plan', name, `../../control/${name}.js`),
  );
  expect(refused('noRestrictedImports', files)).toEqual([files[0][0]]);
});

it('limits cognitive complexity to 20 in lib/control and lib/lifecycle', () => {
  const fileOf = (layer, branches) => [
    `${layer}/branches-${branches}.ts`,
    `export function run(n: number) {\n${'if (n > 0) console.log(n);\n'.repeat(branches)}}\n`,
  ];
  const layers = ['lib/control', 'lib/lifecycle'];
  const files = layers.flatMap((layer) => [fileOf(layer, 20), fileOf(layer, 21)]);
  expect(refused('noExcessiveCognitiveComplexity', files)).toEqual(
    layers.map((layer) => fileOf(layer, 21)[0]),
  );
});
