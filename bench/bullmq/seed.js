// Adds a job for each line on stdin. Their ids count from 1. The argument is Redis's address.
import { createInterface } from 'node:readline';
import { Queue } from 'bullmq';

const [host, port] = process.argv[2].split(':');
const queue = new Queue('work', { connection: { host, port } });
let jobs = [];
for await (const line of createInterface({ input: process.stdin })) {
  if (jobs.push({ name: 'entry', data: JSON.parse(line) }) === 1000) {
    await queue.addBulk(jobs);
    jobs = [];
  }
}
await queue.addBulk(jobs);
await queue.close();
