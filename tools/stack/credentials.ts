/** What the local MinIO accepts. With these set, no SDK looks for credentials anywhere else. */
export const DUMMY_AWS_ENV = {
  AWS_ACCESS_KEY_ID: 'weir-test',
  AWS_SECRET_ACCESS_KEY: 'weir-test-secret',
  AWS_REGION: 'us-east-1',
  AWS_EC2_METADATA_DISABLED: 'true',
} as const;

/** With these, Azure's and Google's credential chains never ask a metadata service. */
const NO_METADATA_ENV = {
  AZURE_TOKEN_CREDENTIALS: 'EnvironmentCredential',
  METADATA_SERVER_DETECTION: 'none',
} as const;

/** The user's own settings that would change what a test, the demo or the benchmark talks to. */
function foreignVariables(): string[] {
  return Object.keys(process.env).filter(
    (name) => /^(AWS|AZURE|GOOGLE|OTEL|STORAGE_EMULATOR|WEIR)_/.test(name) && !(name in DUMMY_AWS_ENV),
  );
}

/** Leaves this process, and all that it starts, with the dummy credentials alone. */
export function isolateEnvironment(): void {
  for (const name of foreignVariables()) delete process.env[name];
  Object.assign(process.env, DUMMY_AWS_ENV, NO_METADATA_ENV);
  // The user's proxy stays, for installs, but gets no loopback traffic.
  const exempt = (process.env.no_proxy || process.env.NO_PROXY || '').split(',').filter(Boolean);
  const hosts = exempt.includes('*') ? '*' : [...new Set([...exempt, '127.0.0.1', 'localhost'])].join();
  Object.assign(process.env, { no_proxy: hosts, NO_PROXY: hosts });
}
