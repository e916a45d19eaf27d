import { describe, expect, it } from 'vitest';
import { checkAdoptionAllowed, readPolicies } from '../../lib/model/policies.js';
import { matchProfile } from '../../lib/model/profiles.js';
import {
  ALIBABA,
  CLASSIC_ARN,
  NLB,
  refusal,
  serviceOf,
  settingsOf,
  specOf,
  warnings,
} from './builders.js';

const CCM = 'cloud-provider-aws';
const LBC = 'aws-load-balancer-controller';
const ALL = [CCM, LBC, 'alibaba-nlb'];

describe('matchProfile', () => {
  const profileOf = (annotations, loadBalancerClass, replaces, type = 'LoadBalancer') =>
    matchProfile(serviceOf(annotations, { loadBalancerClass, type }), { replaces });

  it.each([
    [{}, 'service.k8s.aws/nlb', LBC, 'lbc'],
    [{ type: 'nlb' }, 'service.k8s.aws/nlb', LBC, 'lbc'],
    [{ type: 'nlb-ip' }, undefined, LBC, 'lbc'],
    [{ type: 'external', 'nlb-target-type': 'instance' }, undefined, LBC, 'lbc'],
    [{ type: 'nlb' }, undefined, CCM, 'ccm-nlb'],
    [{ type: ' NLB ' }, undefined, CCM, 'ccm-nlb'],
    [{}, undefined, CCM, 'ccm-classic'],
    [{ 'fairlead.dev/load-balancer': NLB }, undefined, CCM, 'ccm-nlb'],
    [{ 'service.beta.kubernetes.io/alicloud-loadbalancer-id': NLB }, undefined, CCM, 'ccm-nlb'],
    [{ [`${ALIBABA}id`]: ' ', 'fairlead.dev/adopt': 'No' }, undefined, CCM, 'ccm-classic'],
    [{ type: 'alb' }, undefined, CCM, 'ccm-classic'],
    [{}, 'alibabacloud.com/nlb', 'alibaba-nlb', 'alibaba'],
  ])('claims %j of class %s only in place of %s', (annotations, name, controller, profile) => {
    expect(profileOf(annotations, name, [controller])).toBe(profile);
    const others = ALL.filter((other) => other !== controller);
    expect(profileOf(annotations, name, others)).toBeUndefined();
  });

  it('always claims its own class, and never a foreign one', () => {
    expect(profileOf({}, 'fairlead.dev/nlb', [])).toBe('fairlead');
    expect(
      profileOf({ type: 'nlb', 'fairlead.dev/adopt': 'true' }, 'metallb', ALL),
    ).toBeUndefined();
    expect(profileOf({}, 'constructor', ALL)).toBeUndefined();
  });

  it('claims no Service of another type', () => {
    const annotations = { type: 'external', 'nlb-target-type': 'ip' };
    expect(profileOf(annotations, undefined, ALL, 'ClusterIP')).toBeUndefined();
    expect(profileOf(annotations, undefined, ALL, 'NodePort')).toBeUndefined();
  });

  it('claims type external without a target type only for adoption', () => {
    expect(profileOf({ type: 'external' }, undefined, ALL)).toBeUndefined();
    expect(
      profileOf({ type: 'external', 'fairlead.dev/adopt': 'false' }, undefined, ALL),
    ).toBeUndefined();
    expect(profileOf({ type: 'external', 'fairlead.dev/adopt': 'true' }, undefined, [])).toBe(
      'ccm-nlb',
    );
  });

  it('leaves an odd spelling to a running cloud-provider-aws, which would serve it too', () => {
    expect(profileOf({ type: 'NLB-IP' }, undefined, [LBC])).toBeUndefined();
    expect(matchProfile(serviceOf({ type: 'NLB-IP' }), settingsOf())).toBe('lbc');
  });
});

describe('readPolicies', () => {
  it.each([
    ['deletion-policy', ' retain ', { deletion: 'Retain' }],
    ['deletion-policy', 'Delete', { deletion: 'Delete' }],
    ['deletion-policy', 'Retian', { deletion: 'unreadable' }],
    ['deletion_policy', 'Retain', { deletion: 'unreadable' }],
    ['delete-policy', 'Retain', { deletion: 'unreadable' }],
    ['pause-repair', 'True', { pauseRepair: true }],
    ['allow-replacement', 'true', { allowReplacement: true }],
    [
      'allow-replacement',
      'Web-1.ELB.amazonaws.com.',
      { allowReplacement: 'web-1.elb.amazonaws.com' },
    ],
    ['allow-replacement', 'false', {}],
    ['allow-replacement', 'please', {}],
    ['adopt', ' True ', { adopt: true }],
    ['adopt', NLB, { adopt: NLB }],
    ['adopt', CLASSIC_ARN, { adopt: CLASSIC_ARN }],
    ['adopt', 'false', {}],
    ['adopt', 'please', {}],
    ['confirm-adoption', 'true', { confirmAdoption: true }],
    ['confirm-adoption', 'maybe', {}],
    ['applied-reply', 'uid-1:4', {}],
  ])('reads %s: %j', (name, value, expected) => {
    const service = serviceOf({ [`fairlead.dev/${name}`]: value, scheme: 'invalid' });
    expect(readPolicies(service)).toEqual({ pauseRepair: false, ...expected });
  });

  it('says what an unreadable policy counts as', () => {
    expect(warnings({ 'fairlead.dev/deletion-policy': 'Retian' })).toMatch(
      /Did you mean "Retain".*counts as Retain/,
    );
  });
});

describe('adoption', () => {
  const ADOPT = 'fairlead.dev/adopt';

  it.each(['ccm-nlb', 'ccm-classic'])('takes the hand-over in profile %s', (profile) => {
    expect(warnings({ type: 'external', [ADOPT]: 'true' }, { profile })).toBe('');
    expect('classic' in specOf({ type: 'external', [ADOPT]: 'true' }, { profile })).toBe(
      profile === 'ccm-classic',
    );
  });

  it.each([
    [{ [ADOPT]: 'please' }, 'is not valid'],
    [{ [ADOPT]: NLB.replace('/net/', '/app/') }, 'is not valid'],
    [{ [ADOPT]: NLB.replace('us-east-1', 'eu-west-1') }, "the cluster's region"],
    [{ 'fairlead.dev/adopts': 'true' }, 'Did you mean fairlead.dev/adopt?'],
    [{ 'fairlead.dev/confirm-adoption': 'maybe' }, 'is not valid'],
  ])('refuses %j', (annotations, message) => {
    expect(refusal(annotations)).toContain(message);
  });

  it('needs allowAdoption', () => {
    const check = (value, allowAdoption) =>
      checkAdoptionAllowed(serviceOf({ [ADOPT]: value }), settingsOf({ allowAdoption }));
    expect(check('true', false)[0].message).toContain('Set allowAdoption: true for cluster prod');
    expect(check('true', true)).toEqual([]);
    expect(check('false', false)).toEqual([]);
  });
});
