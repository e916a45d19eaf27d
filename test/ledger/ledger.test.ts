import { describe, expect, it } from 'vitest';
import { timings } from '../../lib/config/timings.js';
import { answerClaim, isAnswered, stateClaim } from '../../lib/ledger/claims.js';
import { Lease, markDue } from '../../lib/ledger/leases.js';
import { DELETE, KEEP, Ledger, RECORD_FORMAT } from '../../lib/ledger/ledger.js';
import { bothTables, item, unique } from './tables.js';

const NOW = 1_900_000_000_000;
const TIMES = timings();

describe.each(bothTables())('on %s', (_, open) => {
  /** Each call of `ledger` stands for another invocation. */
  async function start(record) {
    const [table, cluster] = [open(), unique()];
    const ledger = () => new Ledger(table, cluster);
    if (record) await ledger().update('shared', () => record);
    const take = (now, { audit = false, afterCrash } = {}) =>
      Lease.take(ledger(), 'shared', { now, timings: TIMES, audit }, afterCrash);
    return { table, partition: `cluster#${cluster}`, ledger, take };
  }
  const due = () => start({ generation: 1, dueAt: NOW, state: { serial: 0 } });

  it('racing updates lose none', async () => {
    const { ledger } = await due();
    await Promise.all(
      Array.from({ length: 10 }, () => ledger().update('shared', (record) => markDue(record, NOW))),
    );
    expect((await ledger().get('shared')).generation).toBe(11);
  });

  it('a change is decided on the present record, not on a remembered one', async () => {
    const { ledger } = await due();
    const stale = ledger();
    await stale.get('shared');
    await ledger().update('shared', (record) => ({ ...record, generation: 2 }));
    await stale.update('shared', ({ generation }) => (generation === 1 ? DELETE : KEEP));
    expect((await ledger().get('shared')).generation).toBe(2);
    await ledger().update('shared', (record) => ({ ...record, generation: 3 }));
    await stale.update('shared', ({ generation }) => (generation === 3 ? DELETE : KEEP));
    expect(await ledger().get('shared')).toBeUndefined();
  });

  it("a later release's fields are carried along", async () => {
    const { ledger, take } = await start({
      generation: 1,
      dueAt: NOW,
      later: 1,
      state: { later: 2 },
    });
    const lease = await take(NOW);
    lease.record.state.serial = 7;
    await lease.save();
    await ledger().update('shared', (record) => markDue(record, NOW));
    await lease.release({});
    expect(await ledger().get('shared')).toMatchObject({
      later: 1,
      state: { later: 2, serial: 7 },
    });
  });

  it('a newer format is refused with the remedy, and not overwritten', async () => {
    const { table, partition, ledger } = await start();
    const newer = item(JSON.stringify({ format: RECORD_FORMAT + 1 }));
    await table.swap(partition, 'service#a', undefined, newer);
    await expect(ledger().get('service#a')).rejects.toThrow(/format 2.*Deploy the release/);
    await expect(ledger().update('service#a', () => ({}))).rejects.toThrow(/format 2/);
    expect(await table.get(partition, 'service#a')).toEqual(newer);
  });

  it('due work and audits are found apart', async () => {
    const { ledger } = await start();
    const records = {
      a: { dueAt: NOW, auditAt: NOW },
      b: { auditAt: NOW },
      c: { dueAt: NOW + 1 },
      d: {},
    };
    for (const [id, record] of Object.entries(records))
      await ledger().update(`service#${id}`, () => record);
    expect(await ledger().due(NOW)).toEqual([{ key: 'service#a', at: NOW }]);
    expect(await ledger().auditsDue(NOW)).toEqual([{ key: 'service#b', at: NOW }]);
  });

  it('of racing takers, one gets the lease', async () => {
    const { take } = await due();
    const leases = await Promise.all(Array.from({ length: 8 }, () => take(NOW)));
    expect(leases.filter(Boolean)).toHaveLength(1);
  });

  it('a lease is given only for work that is due, or an audit that was asked for', async () => {
    const { take } = await start({ generation: 1, dueAt: NOW + 60_000, auditAt: NOW, state: {} });
    expect(await take(NOW)).toBeUndefined();
    expect(await take(NOW, { audit: true })).toBeDefined();
  });

  it('a wake-up during a lease outlives its release; otherwise the work is done', async () => {
    const { ledger, take } = await due();
    const first = await take(NOW);
    await ledger().update('shared', (record) => markDue(record, NOW + 5));
    expect(await first.release({ expiresAt: NOW + 1e9 })).toBeLessThanOrEqual(NOW + 5);
    expect((await ledger().get('shared')).expiresAt).toBeUndefined();
    expect(await (await take(NOW + 5)).release({})).toBeUndefined();
    expect(await ledger().due(NOW + 1e9)).toEqual([]);
  });

  it("a dead holder's lease passes on when it runs out, and the holder can write no more", async () => {
    const { ledger, take } = await due();
    const dead = await take(NOW);
    const end = NOW + TIMES.lease;
    expect(await take(end - 1)).toBeUndefined();
    expect(await ledger().due(end)).toHaveLength(1);
    const afterCrash = (record, at) => Object.assign(record.state, { crashed: at });
    const heir = await take(end, { afterCrash });
    dead.record.state.serial = 99;
    await expect(dead.save()).rejects.toThrow(/lease/);
    await dead.release({});
    expect(await ledger().get('shared')).toMatchObject({
      lease: heir.record.lease,
      state: { serial: 0, crashed: NOW },
    });
  });

  it('a rule that is dropped and asked for again must be answered again', async () => {
    const { ledger } = await start();
    const claim = (...grants) => stateClaim(ledger(), 'a', { backend: true, grants });
    const { revision } = await claim('x', 'y');
    await answerClaim(ledger(), 'a', revision, { granted: ['x', 'y'], backendId: 'sg-1' });
    expect(isAnswered(await claim('x', 'y'))).toBe(true);
    await claim('x');
    const again = await claim('x', 'y');
    expect([again.granted, isAnswered(again)]).toEqual([['x'], false]);
  });
});
