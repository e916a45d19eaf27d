import { randomUUID } from 'node:crypto';
import {
  type RunOptions,
  StateMachine,
  type StateMachineDefinition,
} from 'aws-local-stepfunctions';
import { ensure, refuse } from '../aws/errors.js';
import { type LocalServer, serveJsonApi } from './loopback.js';

type TaskHandlers = NonNullable<RunOptions['overrides']>['taskResourceLocalHandlers'];

export interface Execution {
  name: string;
  input: string;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED';
  startDate: number;
}

export interface StateMachineOptions {
  arn: string;
  /** ASL whose tasks name a function's ARN as their resource. */
  definition: object;
  timeScale: number;
  invoke(resource: string, payload: unknown): Promise<unknown>;
}

export interface LocalStateMachine extends LocalServer {
  executions: ReadonlyMap<string, Execution>;
  /** Ends the running executions. Any started later is recorded and never run. */
  halt(): void;
}

/** Step Functions' StartExecution, for one Standard state machine. */
export async function serveStateMachine(options: StateMachineOptions): Promise<LocalStateMachine> {
  supplyPromiseWithResolvers();
  const executions = new Map<string, Execution>();
  const aborts = new Set<() => void>();
  let halted = false;
  const { machine, tasks } = compile({
    ...options,
    // The library retries once more after an abort; that call must reach no function.
    invoke: async (resource, payload) => (halted ? null : options.invoke(resource, payload)),
  });

  function start(name: string, input: string): Execution {
    const execution: Execution = { name, input, status: 'RUNNING', startDate: Date.now() / 1000 };
    const parsed = parseInput(input);
    executions.set(name, execution);
    if (halted) return execution;
    const { abort, result } = machine.run(parsed, {
      overrides: { taskResourceLocalHandlers: tasks },
    });
    aborts.add(abort);
    const finish = (status: Execution['status']) => (): void => {
      execution.status = status;
      aborts.delete(abort);
    };
    result.then(finish('SUCCEEDED'), finish('FAILED'));
    return execution;
  }

  const server = await serveJsonApi<{ stateMachineArn?: string; name?: string; input?: string }>({
    StartExecution({ stateMachineArn, name = randomUUID(), input = '{}' }) {
      const isOurs = stateMachineArn === options.arn;
      ensure(isOurs, 'StateMachineDoesNotExist', `${stateMachineArn} does not exist`);
      if (!/^[^\s\p{Cc}<>{}[\]?*"#%\\^|~`$&,;:/]{1,80}$/u.test(name)) {
        refuse('InvalidName', `Invalid Name: ${name}`);
      }
      const earlier = executions.get(name);
      if (earlier && (earlier.status !== 'RUNNING' || earlier.input !== input)) {
        refuse('ExecutionAlreadyExists', `Execution Already Exists: ${name}`);
      }
      const executionArn = `${options.arn.replace(':stateMachine:', ':execution:')}:${name}`;
      return { executionArn, startDate: (earlier ?? start(name, input)).startDate };
    },
  });

  function halt(): void {
    halted = true;
    for (const abort of aborts) abort();
  }

  return { ...server, executions, halt };
}

function compile({ definition, timeScale, invoke }: StateMachineOptions) {
  const scaled = structuredClone(definition) as StateMachineDefinition;
  // Validated before scaling, since ASL allows only whole seconds.
  new StateMachine(scaled);
  const tasks: TaskHandlers = {};
  for (const [name, state] of Object.entries(scaled.States)) {
    if (state.Type !== 'Task') continue;
    tasks[name] = async (payload) => (await invoke(state.Resource, payload)) as typeof payload;
    for (const retrier of state.Retry ?? []) {
      retrier.IntervalSeconds = (retrier.IntervalSeconds ?? 1) / timeScale;
      if (retrier.MaxDelaySeconds) retrier.MaxDelaySeconds /= timeScale;
    }
  }
  return { machine: new StateMachine(scaled, { validationOptions: { noValidate: true } }), tasks };
}

function parseInput(input: string): Parameters<StateMachine['run']>[0] {
  try {
    return JSON.parse(input);
  } catch {
    return refuse('InvalidExecutionInput', 'The input is not JSON');
  }
}

/** The library needs it, and Node 20 lacks it. */
function supplyPromiseWithResolvers(): void {
  (Promise as { withResolvers?: () => object }).withResolvers ??= () => {
    const resolvers = {};
    const promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
    return { promise, ...resolvers };
  };
}
