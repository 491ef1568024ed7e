#!/bin/sh
# Prints 200 clicks a second, for SECONDS_TO_RUN or else a day. One in 5,000 is bad, to show dead letters.
second=0
while [ "$second" -lt "${SECONDS_TO_RUN:-86400}" ]; do
  awk -v first="$((second * 200))" -v now="$(date -u +%Y-%m-%dT%H:%M:%SZ)" 'BEGIN {
    split("/ /cart /maps /tents /boots", pages, " ")
    for (id = first; id < first + 200; id++) {
      amount = id % 5000 == 0 ? "\"a lot\"" : sprintf("%.2f", id * 37 % 10000 / 100)
      printf "{\"id\":%d,\"ts\":\"%s\",\"page\":\"%s\",\"amount\":%s}\n", id, now, pages[id % 5 + 1], amount
    }
  }'
  second=$((second + 1))
  sleep 1
done
