/** Writes the one file that the forwarder's image holds. `npm run build` runs this after `tsc`. */
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';

const fromHere = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

const NOT_IN_IMAGE =
  'the image supports no proxy, impersonation or auth provider. Use a token or a certificate.';

/** @kubernetes/client-node's index would be most of the bundle, and few kubeconfigs need it. */
const withoutWholeClient: Plugin = {
  name: 'without-whole-client',
  setup({ onResolve, onLoad }) {
    const namespace = 'left-out';
    onResolve({ filter: /^@kubernetes\/client-node$/ }, ({ path }) => ({ path, namespace }));
    onLoad({ filter: /./, namespace }, () => ({
      contents: `throw new Error(${JSON.stringify(NOT_IN_IMAGE)});`,
    }));
  },
};

await build({
  entryPoints: [fromHere('../../lib/forwarder/main.js')],
  // Beside the Dockerfile, in the source folder: this file runs from dist/infra/forwarder.
  outfile: fromHere('../../../infra/forwarder/dist/forwarder.mjs'),
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  mainFields: ['module', 'main'],
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';var require=__createRequire(import.meta.url);",
  },
  minify: true,
  keepNames: true,
  lineLimit: 500,
  logLevel: 'error',
  plugins: [withoutWholeClient],
});
