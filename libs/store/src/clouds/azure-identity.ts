/** The part of the SDK that is used. Naming it keeps the credentials for browsers out of the bundle. */
export { DefaultAzureCredential } from '@azure/identity';
