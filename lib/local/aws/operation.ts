/** The type of each action that the model implements, derived from the SDK's command of that name. */
import type * as ec2 from '@aws-sdk/client-ec2';
import type * as classic from '@aws-sdk/client-elastic-load-balancing';
import type * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import type { State } from './state.js';

type Handler<Output> = (...given: never[]) => Promise<{ output: Output }>;

type Action<Sdk, Name extends string> = Sdk[`${Name}Command` & keyof Sdk] extends new (
  input: never,
) => { input: infer Input; resolveMiddleware(...given: never[]): Handler<infer Output> }
  ? (state: State, input: Input) => Omit<Output, '$metadata'>
  : never;

export type Elb<Name extends string> = Action<typeof elb, Name>;
export type Classic<Name extends string> = Action<typeof classic, Name>;
export type Ec2<Name extends string> = Action<typeof ec2, Name>;
