//go:build unix

package hashclaim_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/redistest"
)

// deployment is the servers of one topology, and how to name them.
type deployment struct {
	entry  *redistest.Server // the one that a URL names
	query  string
	data   []*redistest.Server
	client redis.UniversalClient
}

var topologies = map[string]func(*testing.T, redistest.Security) deployment{
	"single": func(t *testing.T, sec redistest.Security) deployment {
		server := sec.Start(t)
		return deployment{entry: server, data: []*redistest.Server{server}, client: server.Client()}
	},
	"sentinel": func(t *testing.T, sec redistest.Security) deployment {
		s := sec.StartSentinel(t)
		return deployment{s.Sentinels[0], "master_name=" + redistest.MasterName, []*redistest.Server{s.Master}, s.Client()}
	},
	"cluster": func(t *testing.T, sec redistest.Security) deployment {
		c := sec.StartCluster(t)
		return deployment{entry: c.Masters[0], data: c.Masters, client: c.Client()}
	},
}

// onEachTopology gives the test a shell whose commands go to a new deployment of each kind.
func onEachTopology(t *testing.T, sec redistest.Security, test func(*shell, deployment)) {
	t.Parallel()
	for name, start := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, scheme := start(t, sec), "redis"
			if sec.TLS != nil {
				scheme = "rediss"
			}
			test(&shell{T: t, dir: t.TempDir(), env: []string{"HASHCLAIM_REDIS=" + d.url(scheme+"://")}}, d)
		})
	}
}

// url names the deployment. start is all that comes before the host.
func (d deployment) url(start string, options ...string) string {
	options = slices.DeleteFunc(append(options, d.query), func(option string) bool { return option == "" })
	return strings.TrimSuffix(start+d.entry.Addr+"?"+strings.Join(options, "&"), "?")
}

// withEnv is the same shell with more variables.
func (s *shell) withEnv(variables ...string) *shell {
	other := *s
	other.env = slices.Concat(s.env, variables)
	return &other
}

// refuses checks that the command ends with this status and one line, which has no password.
func (s *shell) refuses(status int, says string, args ...string) {
	s.Helper()
	p := s.run(status, args...)
	assert.Contains(s, p.stderr.String(), says)
	assert.Equal(s, 1, strings.Count(p.stderr.String(), "\n"), p.stderr.String())
	assert.NotContains(s, p.stderr.String(), "s3cret")
	assert.Empty(s, p.stdout.String())
}

// useEveryCommand takes a hash through each command that needs a server, with both kinds of marks.
func (s *shell) useEveryCommand(hash string) {
	s.Helper()
	output := func(args ...string) string { return s.run(0, args...).stdout.String() }
	for _, marks := range []string{"inline", "sidecar"} {
		s.run(0, "seed", hash, "--entries", "200")
		assert.Contains(s, output(sh("echo preview", "run", hash, "--marks", marks, "--dry-run", "--limit", "1")...), "preview")
		s.run(0, sh("echo shipped", "run", hash, "--marks", marks, "--limit", "1")...)
		s.run(0, "run", hash, "--marks", marks, "--drain", "--synthetic", "0s")
		assert.Contains(s, output("status", hash, "--json"), `"done":200`)
		assert.Equal(s, 1, strings.Count(output("ls", hash, "--json"), `"result":"shipped"`))
		assert.Contains(s, output("show", hash, "seed:7", "--json"), `"state":"done"`)
		s.run(0, "reset", hash, "--force")
	}
	assert.Contains(s, output("status", hash, "--json"), `"pending":200`, "the sidecar results went with the reset")
}

// useLocks lists the locks from within a command that holds one.
func (s *shell) useLocks() {
	s.Helper()
	assert.Contains(s, s.run(0, "lock", "re}port", "--", binary, "locks", "--json").stdout.String(), `"re}port"`)
	assert.Empty(s, s.run(0, "locks", "--json").stdout.String())
}

func TestEveryCommandOnEachTopology(t *testing.T) {
	onEachTopology(t, redistest.Security{}, func(s *shell, d deployment) {
		s.useEveryCommand("a}b")

		s.useLocks()
		assert.Contains(s, s.run(0, "status", "--match", "a*", "--json").stdout.String(), `"hash":"a}b"`)
		assert.Contains(s, s.run(0, "doctor", "a}b").stdout.String(), "a}b")

		names := []string{"orders", "{t1}:orders", "{}x", "a{b", ""}
		for _, name := range names {
			require.NoError(s, d.client.HSet(s.Context(), name, "a", `{"v":1}`).Err())
		}
		s.run(0, sh("echo shipped", append([]string{"run", "--drain", "--prefix", "app:"}, names...)...)...)
		for _, name := range names {
			assert.Contains(s, d.client.HGet(s.Context(), name, "a").Val(), `"ProcessedResult":"shipped"`, name)
		}
		for _, option := range []string{"protocol=2", "db=0"} {
			assert.Equal(s, claim.Status{Hash: "orders", Total: 1, Done: 1}, s.withEnv("HASHCLAIM_REDIS="+d.url("redis://", option)).status())
		}
	})
}

func TestTLSAndPasswordOnEachTopology(t *testing.T) {
	ours, others := redistest.NewCertificates(t), redistest.NewCertificates(t)
	const password = `s3cret @/#%&`
	onEachTopology(t, redistest.Security{TLS: ours, Password: password}, func(stranger *shell, d deployment) {
		ca := "HASHCLAIM_TLS_CA=" + ours.CA
		certified := stranger.withEnv(ca, "HASHCLAIM_TLS_CERT="+ours.Client.Cert, "HASHCLAIM_TLS_KEY="+ours.Client.Key)
		s := certified.withEnv("HASHCLAIM_PASSWORD=" + password)
		s.run(0, "seed", "orders", "--entries", "300")
		s.run(0, "run", "orders", "--drain", "--synthetic", "0s")
		assert.Equal(s, 300, s.status().Done)

		wrong := certified.withEnv("HASHCLAIM_PASSWORD=not s3cret")
		s.write("password", password+"\r\n")
		assert.Equal(s, 300, wrong.withEnv("HASHCLAIM_PASSWORD_FILE=password").status().Done, "the file comes before the variable")
		assert.Equal(s, 300, s.withEnv("HASHCLAIM_REDIS="+d.url("")).status().Done, "the TLS flags turn host:port into TLS")

		certified.refuses(1, "password is wrong or missing", "status", "orders")
		wrong.refuses(1, "password is wrong or missing", "status", "orders")
		stranger.refuses(1, "--tls-ca", "status", "orders")
		s.refuses(1, "--tls-ca", "status", "orders", "--tls-ca", others.CA)
		stranger.withEnv(ca).refuses(1, "--tls-cert", "status", "orders")
		s.refuses(1, "--tls-cert", "status", "orders", "--tls-cert", others.Client.Cert, "--tls-key", others.Client.Key)
		stranger.refuses(1, "needs TLS", "status", "orders", "--redis", d.url("redis://"))
		s.refuses(1, "localhost", "status", "orders", "--redis", strings.Replace(d.url("rediss://"), "127.0.0.1", "localhost", 1))
	})
}

func TestTopologyIsFoundThroughAnyAddressThatAnswers(t *testing.T) {
	certificates := redistest.NewCertificates(t)
	onEachTopology(t, redistest.Security{TLS: certificates}, func(s *shell, d deployment) {
		var both []byte
		for _, path := range []string{certificates.Client.Cert, certificates.Client.Key} {
			text, err := os.ReadFile(path)
			require.NoError(s, err)
			both = append(both, text...)
		}
		s.write("both.pem", string(both))

		// The certificates are not for the URL's host, so each node's counts for its own address.
		url := fmt.Sprintf("rediss://localhost:%d?addr=%s&%s", redistest.FreePort(s), d.entry.Addr, d.query)
		s = s.withEnv("HASHCLAIM_REDIS="+url, "HASHCLAIM_TLS_CA="+certificates.CA, "HASHCLAIM_TLS_CERT=both.pem")
		if d.query == "" && len(d.data) == 1 {
			s.refuses(1, "is no Cluster", "status", "orders")
			return
		}
		s.run(0, "seed", "orders", "--entries", "3")
		assert.EqualValues(s, 3, d.client.HLen(s.Context(), "orders").Val())
	})
}

func TestRedlockNodesGetTLSAndThePassword(t *testing.T) {
	t.Parallel()
	sec := redistest.Security{TLS: redistest.NewCertificates(t), Password: "s3cret"}
	s := &shell{T: t, env: []string{
		"HASHCLAIM_REDLOCK=" + sec.Start(t).Addr + "," + sec.Start(t).Addr + "," + sec.Start(t).Addr, "HASHCLAIM_PASSWORD=s3cret",
		"HASHCLAIM_TLS_CA=" + sec.TLS.CA, "HASHCLAIM_TLS_CERT=" + sec.TLS.Client.Cert, "HASHCLAIM_TLS_KEY=" + sec.TLS.Client.Key,
	}}
	assert.Equal(t, "ran\n", s.run(0, "lock", "report", "--", "echo", "ran").stdout.String())
}

func TestMistakenTopologyGetsOneLine(t *testing.T) {
	t.Parallel()
	s := &shell{T: t, dir: t.TempDir()}
	sentinel, node := redistest.Security{}.StartSentinel(t), redistest.Security{}.StartCluster(t).Masters[0]
	watcher, master := sentinel.Sentinels[0].Addr, sentinel.Master.Addr
	closed := fmt.Sprint("127.0.0.1:", redistest.FreePort(t))
	require.NoError(t, sentinel.Master.Client().ACLSetUser(t.Context(), "app", "on", ">right", "~*", "+@all").Err())
	require.NoError(t, node.Client().ACLSetUser(t.Context(), "app", "on", ">s3cret", "~*", "+@all", "-cluster").Err())
	s.write("empty", "\n")
	ca := redistest.NewCertificates(t).CA

	for _, c := range []struct {
		status     int
		line, says string
	}{
		{1, watcher, "is a sentinel; add ?master_name="},
		{1, watcher + "?master_name=other", `know no master "other"`},
		{1, master + "?master_name=main", "is no sentinel"},
		{1, closed + "?master_name=main", "cannot reach the sentinels at " + closed},
		{1, watcher + "?master_name=main&username=app&password=s3cret", `cannot log in to the master "main" at ` + master},
		{1, closed + "?addr=" + closed, "cannot reach the Cluster at " + closed},
		{1, "app:s3cret@" + node.Addr, "allow +cluster|slots"},
		{1, node.Addr + "/3", "cannot use Redis at " + node.Addr},
		{1, "rediss://" + master, "this port speaks TLS"},
		{1, master + " --password-file s3cret", "--password-file: cannot read the file: no such file"},
		{1, master + " --password-file empty", "must hold one line"},
		{1, master + " --tls-ca empty", "has no PEM certificate"},
		{1, master + " --tls-cert " + ca, "its unencrypted key"},
		{2, master + " --tls-key " + ca, "--tls-key needs --tls-cert"},
		{2, "redis://" + master + " --tls-ca " + ca, "must start with rediss://"},
		{2, master + " --password s3cret", "unknown flag"},
		{2, master + "?s3cret=1", "has an option"},
		{2, watcher + "?master_name=", "empty master_name"},
		{2, watcher + "?master_name=main&route_randomly=true", "claims need the master"},
		{2, node.Addr + "?addr=" + node.Addr + "&read_only=true", "claims need the master"},
		{2, node.Addr + "/3?addr=" + node.Addr, "database other than 0"},
	} {
		s.refuses(c.status, c.says, strings.Fields("status orders --redis "+c.line)...)
	}
}
