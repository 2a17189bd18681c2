package checkup

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type info = map[string]string

func TestJudgements(t *testing.T) {
	replicated := func(lag string) info {
		return info{"role": "master", "connected_slaves": "1", "slave0": "ip=127.0.0.1,port=1,state=online,offset=9,lag=" + lag + ",io-thread=0"}
	}
	for i, c := range []struct {
		got  Finding
		want Level
	}{
		{version(info{"redis_version": "6.0.16"}), Problem},
		{version(info{"redis_version": "6.2.0"}), OK},
		{version(info{"redis_version": "10.0.0"}), OK},
		{memory(info{"used_memory": "95", "maxmemory": "100"}), Warning},
		{memory(info{"used_memory": "95", "maxmemory": "0"}), OK},
		{eviction(info{"maxmemory_policy": "volatile-ttl"}), Warning},
		{memory(info{"used_memory": "101", "maxmemory": "100", "maxmemory_policy": "noeviction"}), Problem},
		{eviction(info{}), Unknown},
		{persistence(info{"aof_enabled": "0"}, ""), Warning},
		{persistence(info{"aof_enabled": "1"}, "no"), Warning},
		{persistence(info{"aof_enabled": "1", "aof_last_write_status": "err"}, "always"), Problem},
		{persistence(info{"aof_enabled": "1"}, "everysec"), OK},
		{replication(info{"role": "slave"}, "0"), Problem},
		{replication(info{"role": "master"}, "1"), Problem},
		{replication(replicated("0"), "0"), Warning},
		{replication(replicated("30"), "1"), Warning},
		{replication(replicated("0"), ""), Unknown},
		{replication(replicated("1"), "1"), OK},
		{replication(info{"role": "master", "connected_slaves": "1", "redis_version": "6.2.6"}, "1"), Warning},
	} {
		assert.Equal(t, c.want, c.got.Level, "%d: %s", i, c.got.Message)
		assert.Equal(t, c.want != OK, c.got.Advice != "", "%d: a finding says what to do", i)
	}
}
