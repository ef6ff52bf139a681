// Drives every BF and CF command of node-redis 4, which ships no tests. Usage: node-redis.js URL
'use strict';

const { deepEqual, rejects } = require('node:assert/strict');
const { commandOptions, createClient } = require('redis');

async function copy(family, from, to) {
  const next = (cursor) => family.scanDump(commandOptions({ returnBuffers: true }), from, cursor);
  for (let dump = await next(0); dump.iterator !== 0; dump = await next(dump.iterator)) {
    deepEqual(await family.loadChunk(to, dump.iterator, dump.chunk), 'OK');
  }
}

async function checkBloom(bf) {
  deepEqual(await bf.reserve('bf', 0.001, 1000, { EXPANSION: 4 }), 'OK');
  deepEqual(await bf.add('bf', 'a'), true);
  deepEqual(await bf.mAdd('bf', ['a', 'b']), [false, true]);
  deepEqual(await bf.exists('bf', 'b'), true);
  const options = { CAPACITY: 10, ERROR: 0.01, EXPANSION: 2, NONSCALING: true };
  deepEqual(await bf.insert('bf:fixed', ['a', 'a'], options), [true, false]);
  await rejects(bf.insert('bf:missing', 'a', { NOCREATE: true }), /not found/);

  const { size, ...info } = await bf.info('bf');
  deepEqual(size > 1000, true);
  deepEqual(info, { capacity: 1000, numberOfFilters: 1, numberOfInsertedItems: 2, expansionRate: 4 });

  await copy(bf, 'bf', 'bf:copy');
  deepEqual(await bf.mExists('bf:copy', ['a', 'b', 'absent']), [true, true, false]);
}

async function checkCuckoo(cf) {
  deepEqual(await cf.reserve('cf:tiny', 4), 'OK');
  deepEqual(await cf.reserve('cf', 100000, { BUCKETSIZE: 4, MAXITERATIONS: 30, EXPANSION: 2 }), 'OK');
  deepEqual(await cf.add('cf', 'a'), true);
  deepEqual(await cf.addNX('cf', 'a'), false);
  deepEqual(await cf.insert('cf', ['a', 'b'], { NOCREATE: true }), [true, true]);
  deepEqual(await cf.insertNX('cf', ['b', 'c'], { CAPACITY: 100 }), [false, true]);
  deepEqual(await cf.count('cf', 'a'), 2);
  deepEqual(await cf.del('cf', 'b'), true);
  deepEqual(await cf.exists('cf', 'b'), false);

  const { size, numberOfBuckets, ...info } = await cf.info('cf');
  deepEqual(size > numberOfBuckets, true);
  deepEqual(info, {
    numberOfFilters: 1,
    numberOfInsertedItems: 3,
    numberOfDeletedItems: 1,
    bucketSize: 4,
    expansionRate: 2,
    maxIteration: 30,
  });

  await copy(cf, 'cf', 'cf:copy');
  deepEqual(await cf.count('cf:copy', 'a'), 2);
}

async function main(url) {
  if (!url) throw new Error('usage: node-redis.js URL');
  const client = createClient({ url });
  await client.connect();
  await checkBloom(client.bf);
  await checkCuckoo(client.cf);
  await client.quit();
  console.log('all passed');
}

main(process.argv[2]);
