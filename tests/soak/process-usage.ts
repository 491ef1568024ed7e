/** What Linux says of a running process. */
import { readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

function statusMiB(pid, field) {
  return (
    Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024
  );
}

export const peakMiB = (pid) => statusMiB(pid, 'VmHWM');
export const residentMiB = (pid) => statusMiB(pid, 'VmRSS');

export function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}
