import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { MemoryCluster } from '../../lib/local/cluster/memory-cluster.js';
import { ManifestWatch, SCANS_BEFORE_DELETE } from '../../lib/local/cluster/watch-manifests.js';
import { service } from './builders.js';

const yaml = (...objects) => objects.map((object) => stringify(object)).join('---\n');

function setUp(files) {
  const root = mkdtempSync(join(tmpdir(), 'fairlead-manifests-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const path = (name = '') => join(root, 'manifests', name);
  mkdirSync(path());
  const write = (name, text) => writeFileSync(path(name), text);
  for (const [name, text] of Object.entries(files)) write(name, text);

  function start(stateFile = join(root, 'state', 'cluster.json')) {
    const cluster = new MemoryCluster();
    const problems = [];
    const onProblem = (message) => problems.push(message.replace(`${path()}/`, ''));
    const watch = new ManifestWatch(path(), cluster, { stateFile, onProblem });
    onTestFinished(() => watch.stop());
    const names = () => cluster.list('Service').map(({ metadata }) => metadata.name);
    const settle = () => {
      for (let scan = 0; scan <= SCANS_BEFORE_DELETE; scan++) watch.scan();
      return names();
    };
    return { cluster, problems, watch, names, settle };
  }
  return { path, write, start };
}

describe('a watched folder of manifests', () => {
  it('is applied at once, less other kinds, and its nodes are ready', () => {
    const knative = { ...service('knative'), apiVersion: 'serving.knative.dev/v1' };
    const { cluster, names, problems } = setUp({
      'a.YML': `\ufeff${yaml(service('a'), { kind: 'Deployment' }, knative).replaceAll('\n', '\r\n')}`,
      'b.json': JSON.stringify(service('b')),
      'node.yaml': 'kind: Node\nmetadata:\n  name: one\n  labels:\n',
      '.#a.yaml': '{',
      'notes.txt': '{',
    }).start();
    expect([names(), problems]).toEqual([['a', 'b'], []]);
    expect(cluster.get('Node', 'one').status.conditions).toEqual([
      { type: 'Ready', status: 'True' },
    ]);
  });

  it('follows edits, renames and removals', () => {
    const { path, write, start } = setUp({ 'a.yaml': yaml(service('a'), service('b')) });
    const { cluster, settle } = start();
    const { uid } = cluster.get('Service', 'a').metadata;
    write('a.yaml', yaml(service('a', { ports: [{ port: 81 }] })));
    renameSync(path('a.yaml'), path('z.yaml'));
    expect(settle()).toEqual(['a']);
    expect(cluster.get('Service', 'a')).toMatchObject({
      metadata: { uid },
      spec: { ports: [{ port: 81 }] },
    });
    rmSync(path('z.yaml'));
    expect(settle()).toEqual([]);
  });

  it.each([
    ['does not parse', 'kind: Service\nmetadata: [', /^a\.yaml:2: /],
    ['is empty', '\n', /^a\.yaml: the file is empty/],
    ['lost a name', 'kind: Service\nmetadata: {}', /^a\.yaml:2: metadata\.name/],
    [
      'is invalid',
      yaml(service('a', { ports: [{ port: 0 }] })),
      /^a\.yaml:7: spec\.ports\.0\.port/,
    ],
  ])('changes nothing for a file that %s, and says so once', (_what, text, problem) => {
    const { write, start } = setUp({ 'a.yaml': yaml(service('a')) });
    const { cluster, problems, settle } = start();
    const before = cluster.list('Service');
    write('a.yaml', text);
    settle();
    expect(cluster.list('Service')).toEqual(before);
    expect(problems).toEqual([expect.stringMatching(problem)]);
  });

  it('rides out a file that is gone or half written for a moment, and a missing folder', () => {
    const whole = yaml(service('a'), service('b'));
    const { path, write, start } = setUp({ 'a.yaml': whole });
    const { cluster, watch, settle } = start();
    const before = cluster.list('Service');
    rmSync(path('a.yaml'));
    watch.scan();
    write('a.yaml', whole.slice(0, whole.indexOf('0\n---')));
    watch.scan();
    write('a.yaml', whole);
    settle();
    rmSync(path(), { recursive: true });
    settle();
    expect(cluster.list('Service')).toEqual(before);
    expect(start).toThrow('the folder cannot be read');
  });

  it('uses the first of two definitions, and the second once the first is gone', () => {
    const second = yaml(service('a', { ports: [{ port: 81 }] }));
    const { path, start } = setUp({ 'a.yaml': yaml(service('a')), 'b.yaml': second });
    const { cluster, problems, settle } = start();
    const port = () => cluster.get('Service', 'a').spec.ports[0].port;
    expect([port(), problems]).toEqual([
      80,
      ['b.yaml:1: Service default/a is in a.yaml already. Keep one.'],
    ]);
    rmSync(path('a.yaml'));
    settle();
    expect(port()).toBe(81);
  });

  it('makes a Service anew that came back during its deletion, and remembers it after a restart', () => {
    const { path, write, start } = setUp({ 'a.yaml': yaml(service('a')) });
    const { cluster, watch, settle } = start();
    const { uid } = cluster.patch('Service', 'a', { metadata: { finalizers: ['a/b'] } }).metadata;
    rmSync(path('a.yaml'));
    settle();
    write('a.yaml', yaml(service('a')));
    settle();
    cluster.patch('Service', 'a', { metadata: { finalizers: null } });
    settle();
    const successor = cluster.get('Service', 'a');
    expect(successor.metadata.uid).not.toBe(uid);
    watch.stop();
    expect(start().cluster.get('Service', 'a')).toEqual(successor);
  });

  it('deletes what was removed while it was stopped', () => {
    const { path, start } = setUp({ 'a.yaml': yaml(service('a')) });
    const first = start();
    first.cluster.patch('Service', 'a', { metadata: { finalizers: ['a/b'] } });
    first.watch.stop();
    rmSync(path('a.yaml'));
    const { cluster, settle } = start();
    settle();
    expect(cluster.get('Service', 'a').metadata.deletionTimestamp).toBeDefined();
  });
});
