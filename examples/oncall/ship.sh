#!/bin/sh
# Stands in for a shipping service. It gets an order on stdin, and what it prints is the result.
read -r order
case $order in
*'"Address":""'*)
	echo "order $HASHCLAIM_FIELD has no address" >&2
	exit 65 # No retry would help.
	;;
*'"Carrier":"air"'*)
	if [ ! -e token ]; then
		echo "order $HASHCLAIM_FIELD: the carrier says HTTP 401" >&2
		exit 1
	fi
	;;
esac
echo shipped
