import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError } from '../../config/input-error.js';
import { reasonOf } from '../../forwarder/ports.js';
import type { Kind } from '../../forwarder/trim.js';
import {
  describeRefusal,
  fingerprints,
  type ManifestFile,
  readManifestFile,
  type WantedObject,
} from './manifest-folder.js';
import type { MemoryCluster } from './memory-cluster.js';
import { keyOf, type SavedObjects } from './object-store.js';

/** Polling also works on network and container mounts, where change notices do not arrive. */
const SCAN_INTERVAL_MS = 250;
/** An editor or `git checkout` can take a file away for a moment. */
export const SCANS_BEFORE_DELETE = 6;

export interface ManifestWatchOptions {
  /** Called once for each problem, with file and line, for as long as it lasts. */
  onProblem(message: string): void;
  /** Keeps the cluster across restarts: UIDs, node ports, finalizers and status. */
  stateFile?: string;
}

/** An object that came from a file. */
interface Origin {
  kind: Kind;
  name: string;
  namespace?: string;
  file: string;
}

interface SavedFolder {
  objects: SavedObjects;
  origins: Origin[];
}

/**
 * Keeps the cluster equal to a folder of manifests, starting in the constructor. With a `stateFile`
 * it replaces the cluster's objects, so create it before a forwarder attaches.
 */
export class ManifestWatch {
  /** `content` is missing while the file is still changing. */
  #files = new Map<string, { fingerprint: string; content?: ManifestFile }>();
  readonly #origins = new Map<string, Origin>();
  readonly #scansMissing = new Map<string, number>();
  readonly #applied = new WeakSet<WantedObject>();
  readonly #unsubscribe: () => void;
  readonly #timer: NodeJS.Timeout;
  #reported = new Set<string>();
  #unsaved = false;

  constructor(
    private readonly directory: string,
    private readonly cluster: MemoryCluster,
    private readonly options: ManifestWatchOptions,
  ) {
    try {
      // A file is read on its second look, so look once now and the first scan applies it.
      this.#readFolder();
    } catch (cause) {
      throw new InputError(this.#unreadable(cause), { cause });
    }
    this.#load();
    this.#unsubscribe = cluster.onChange(() => {
      this.#unsaved = true;
    });
    this.scan();
    this.#timer = setInterval(() => this.scan(), SCAN_INTERVAL_MS);
  }

  /** Looks at the folder now, without waiting for the timer. */
  scan(): void {
    const problems = [...this.#synchronise(), ...this.#save()];
    for (const problem of problems) if (!this.#reported.has(problem)) this.#report(problem);
    this.#reported = new Set(problems);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#unsubscribe();
    for (const problem of this.#save()) this.#report(problem);
  }

  #synchronise(): string[] {
    try {
      this.#readFolder();
    } catch (error) {
      return [this.#unreadable(error)];
    }
    const problems: string[] = [];
    const wanted = new Map<string, string>();
    for (const [file, { content }] of this.#files) {
      const path = join(this.directory, file);
      problems.push(...(content?.problems ?? []));
      for (const object of content?.objects ?? []) {
        const key = keyOf(object.kind, object);
        const first = wanted.get(key) ?? this.#unreadHolderOf(key, file);
        if (first === undefined) {
          wanted.set(key, file);
          problems.push(...this.#apply(key, object, file));
        } else if (wanted.has(key)) {
          this.#applied.delete(object);
          problems.push(`${path}:${object.lineOf([])}: ${key} is in ${first} already. Keep one.`);
        }
      }
    }
    for (const [key, origin] of this.#origins) {
      if (wanted.has(key) || this.#isUncertain(origin.file)) this.#scansMissing.delete(key);
      else this.#noteMissing(key, origin);
    }
    return problems;
  }

  /** A file is read once it has looked the same twice, so that half of one is not applied. */
  #readFolder(): void {
    const { stateFile = '' } = this.options;
    const files = fingerprints(this.directory).filter(
      ([file]) => resolve(this.directory, file) !== resolve(stateFile),
    );
    this.#files = new Map(
      files.map(([file, fingerprint]) => {
        const known = this.#files.get(file);
        if (known?.fingerprint !== fingerprint) return [file, { fingerprint }];
        const content = known.content ?? readManifestFile(join(this.directory, file));
        return [file, { fingerprint, content }];
      }),
    );
  }

  /** While the file that an object came from is being saved, a duplicate must not stand in. */
  #unreadHolderOf(key: string, except: string): string | undefined {
    const file = this.#origins.get(key)?.file;
    return file !== undefined && file !== except && this.#isUncertain(file) ? file : undefined;
  }

  #isUncertain(file: string): boolean {
    const known = this.#files.get(file);
    return known !== undefined && known.content?.problems.length !== 0;
  }

  #apply(key: string, wanted: WantedObject, file: string): string[] {
    // An object whose file returned during its deletion is created again once it has gone.
    if (this.#applied.has(wanted) && this.cluster.has(wanted.kind, wanted)) return [];
    const { kind, name, namespace } = wanted;
    this.#unsaved ||= this.#origins.get(key)?.file !== file;
    this.#origins.set(key, { kind, name, namespace, file });
    try {
      this.cluster.apply(wanted.object);
    } catch (error) {
      return [describeRefusal(join(this.directory, file), wanted, error)];
    }
    this.#applied.add(wanted);
    return [];
  }

  #noteMissing(key: string, origin: Origin): void {
    const scans = (this.#scansMissing.get(key) ?? 0) + 1;
    this.#scansMissing.set(key, scans);
    if (scans < SCANS_BEFORE_DELETE) return;
    this.cluster.delete(origin.kind, origin);
    this.#origins.delete(key);
    this.#scansMissing.delete(key);
  }

  #load(): void {
    const { stateFile } = this.options;
    if (!stateFile || !existsSync(stateFile)) return;
    try {
      const saved: SavedFolder = JSON.parse(readFileSync(stateFile, 'utf8'));
      for (const origin of saved.origins) this.#origins.set(keyOf(origin.kind, origin), origin);
      this.cluster.restore(saved.objects);
    } catch (cause) {
      const remedy = 'Restore it, or remove it to start afresh.';
      throw new InputError(`${stateFile}: the saved cluster cannot be read. ${remedy}`, { cause });
    }
  }

  #save(): string[] {
    const { stateFile } = this.options;
    if (!stateFile || !this.#unsaved) return [];
    const saved: SavedFolder = {
      objects: this.cluster.save(),
      origins: [...this.#origins.values()],
    };
    try {
      mkdirSync(dirname(stateFile), { recursive: true });
      writeFileSync(`${stateFile}.new`, JSON.stringify(saved));
      renameSync(`${stateFile}.new`, stateFile);
    } catch (error) {
      return [`${stateFile}: the cluster could not be saved: ${reasonOf(error)}`];
    }
    this.#unsaved = false;
    return [];
  }

  #unreadable(error: unknown): string {
    return `${this.directory}: the folder cannot be read (${reasonOf(error)}). Check the path.`;
  }

  #report(problem: string): void {
    this.options.onProblem(problem.replace(/[\p{Cc}\p{Cf}]/gu, '\uFFFD'));
  }
}
