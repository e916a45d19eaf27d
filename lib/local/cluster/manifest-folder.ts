import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../config/input-error.js';
import { readTextFile } from '../../config/text-file.js';
import type { Kind } from '../../forwarder/trim.js';
import { isRecord, type Manifest, readManifests } from '../manifests.js';
import { mergePatch, withoutNulls } from './merge-patch.js';
import { InvalidObject, identityOf } from './validation.js';

const API_VERSIONS = new Map([
  ['Service', 'v1'],
  ['Node', 'v1'],
  ['Pod', 'v1'],
  ['EndpointSlice', 'discovery.k8s.io/v1'],
]);

export interface WantedObject extends Manifest {
  kind: Kind;
  name: string;
  namespace?: string;
}

export interface ManifestFile {
  objects: WantedObject[];
  /** If there are problems, the file may hold more objects than could be read. */
  problems: string[];
}

/** Each manifest's path below `directory`, with a text that changes when the file does. */
export function fingerprints(directory: string, below = ''): [string, string][] {
  // Editors keep their locks and backups in hidden files.
  const entries = readdirSync(join(directory, below), { withFileTypes: true })
    .filter(({ name }) => !name.startsWith('.'))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry): [string, string][] => {
    const file = join(below, entry.name);
    if (entry.isDirectory()) return fingerprints(directory, file);
    if (!/\.(ya?ml|json)$/i.test(file)) return [];
    const stats = statSync(join(directory, file), { throwIfNoEntry: false });
    return stats?.isFile() ? [[file, `${stats.ino} ${stats.size} ${stats.ctimeMs}`]] : [];
  });
}

export function readManifestFile(path: string): ManifestFile {
  let text: string;
  try {
    text = readTextFile(path);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { objects: [], problems: [error.message] };
  }
  if (text.trim() === '') {
    const problem = `${path}: the file is empty, so nothing changes. To delete its objects, remove it.`;
    return { objects: [], problems: [problem] };
  }
  const { objects, errors } = readManifests(text);
  const file: ManifestFile = {
    objects: [],
    problems: errors.map(({ line, message }) => `${path}:${line}: ${message}`),
  };
  for (const manifest of objects.filter(isServed)) {
    try {
      file.objects.push(wantedObject(manifest));
    } catch (error) {
      file.problems.push(describeRefusal(path, manifest, error));
    }
  }
  return file;
}

export function describeRefusal(path: string, manifest: Manifest, error: unknown): string {
  if (!(error instanceof InvalidObject)) throw error;
  return `${path}:${manifest.lineOf(error.path)}: ${error.message}`;
}

/** Other groups have kinds of the same name, such as Knative's Service. */
function isServed({ object: { kind, apiVersion } }: Manifest): boolean {
  const served = API_VERSIONS.get(String(kind));
  return served !== undefined && (apiVersion ?? served) === served;
}

function wantedObject({ object: written, lineOf }: Manifest): WantedObject {
  const { kind, metadata } = identityOf(withoutNulls(written));
  // Slices refer to pods by UID. Other kinds lose theirs, or a copy would pass for its original.
  const uid = kind === 'Pod' ? undefined : null;
  // There is no kubelet, so a Node without conditions is made Ready.
  const isSilentNode = kind === 'Node' && !(isRecord(written.status) && written.status.conditions);
  const status = isSilentNode ? { conditions: [{ type: 'Ready', status: 'True' }] } : undefined;
  const object = mergePatch(written, { metadata: { uid }, status }) as Record<string, unknown>;
  return { object, lineOf, kind, name: metadata.name, namespace: metadata.namespace };
}
