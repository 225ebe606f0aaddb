import type { Call } from '../control/call.js';
import { isLive, type StoredObject } from '../object/record.js';
import type { Address } from './address.js';
import { type ReadNeeds, readObject } from './read.js';

export async function getObject(call: Call, address: Address, needs: ReadNeeds): Promise<StoredObject | undefined> {
  const { requests } = call.control;
  call.checkAborted();
  const entering = requests.enter(call);
  if (entering) await entering;
  try {
    const { object } = await readObject(call, address, needs);
    return isLive(object) ? object : undefined;
  } finally {
    requests.leave(call.progressAt);
  }
}
