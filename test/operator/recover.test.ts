import { describe, expect, it } from 'vitest';
import { recover } from '../../lib/cli/recover/run.js';
import { MINUTE, service } from '../system/harness.js';
import { PATIENCE, RETAIN, serving, textOf } from './harness.js';

describe('fairlead recover', () => {
  it('puts everything back on a lost ledger, and changes nothing in AWS', async () => {
    const rig = await serving(['web', service('old', RETAIN)]);
    await rig.remove('old');
    await rig.world.advance(MINUTE);
    const before = rig.aws.listing();
    rig.world.table.lose();

    const result = await recover(rig.operator, undefined, PATIENCE);
    const [{ resources, rules, retained }] = result.report.clusters;
    expect(result.ok).toBe(true);
    expect(resources.map(({ service }) => service ?? 'shared').sort()).toEqual([
      ...Array(3).fill('default/old'),
      ...Array(3).fill('default/web'),
      'shared',
    ]);
    expect(rules).toBe(1);
    expect(retained).toMatchObject([{ service: 'default/old' }]);
    expect(rig.operator.said.join('\n')).toMatch(/forwarder of prod.*search AWS/s);
    await rig.world.advance(15 * MINUTE);
    expect(rig.aws.listing()).toEqual(before);
  });

  it('reports only what a restored copy lacked, which is then deleted as usual', async () => {
    const rig = await serving(['early']);
    const restore = rig.world.table.backUp();
    await rig.apply(service('late'));
    restore();
    const [{ resources }] = (await recover(rig.operator, 'prod', PATIENCE)).report.clusters;
    expect(resources.map(({ service }) => service)).toEqual(Array(3).fill('default/late'));
    await rig.remove('early');
    await rig.remove('late');
    await rig.world.advance(10 * MINUTE);
    rig.expectNothingLeft();
  });

  it('says so when a sound ledger lacked nothing', async () => {
    const rig = await serving(['web']);
    expect(textOf(await recover(rig.operator, 'prod', PATIENCE))).toContain('lacked nothing');
  });

  it('names the stage that did not end', async () => {
    const rig = await serving(['web']);
    rig.cluster.stopForwarder();
    const result = await recover(rig.operator, 'prod', { timeoutMs: 5 * MINUTE });
    expect(result.ok).toBe(false);
    expect(textOf(result)).toContain('still waiting for the forwarder of prod');
  });
});
