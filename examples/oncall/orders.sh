#!/bin/sh
# Writes 5,000 orders. All but the last 320 were shipped before tonight. Of those, 280 go by air
# and 20 have no address.
awk 'BEGIN {
	for (id = 1; id <= 5000; id++) {
		carrier = id > 4720 ? "air" : "road"
		address = id > 4700 && id <= 4720 ? "" : id " Quay Street"
		marks = id > 4680 ? "" : ",\"Locked\":false,\"LockedTime\":1700000000,\"ProcessedResult\":\"shipped\""
		printf "HSET orders %d \047{\"Id\":%d,\"Carrier\":\"%s\",\"Address\":\"%s\"%s}\047\n", id, id, carrier, address, marks
	}
}' | redis-cli --pipe
