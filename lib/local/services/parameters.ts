import { ensure, refuse } from '../aws/errors.js';
import { type LocalServer, serveJsonApi } from './loopback.js';

const PAGE_SIZE = 10;

interface Input {
  Name?: string;
  Path?: string;
  Recursive?: boolean;
  MaxResults?: number;
  NextToken?: string;
}

/** SSM's two reads, over a map that the caller may go on changing. */
export function serveParameters(parameters: ReadonlyMap<string, string>): Promise<LocalServer> {
  const describe = (Name: string) => ({ Name, Type: 'String', Value: parameters.get(Name) });
  return serveJsonApi<Input>({
    GetParameter({ Name = '' }) {
      ensure(parameters.has(Name), 'ParameterNotFound', `${Name} was not found`);
      return { Parameter: describe(Name) };
    },
    GetParametersByPath({ Path = '', Recursive, MaxResults = PAGE_SIZE, NextToken }) {
      if (!Path.startsWith('/') || MaxResults < 1 || MaxResults > PAGE_SIZE) {
        refuse('ValidationException', 'Path must start with /; MaxResults is 1 to 10');
      }
      const prefix = Path.replace(/\/?$/, '/');
      const names = [...parameters.keys()].filter(
        (name) => name.startsWith(prefix) && (Recursive || !name.includes('/', prefix.length)),
      );
      const start = Number(NextToken ?? 0);
      const end = start + MaxResults;
      return {
        Parameters: names.slice(start, end).map(describe),
        NextToken: end < names.length ? String(end) : undefined,
      };
    },
  });
}
