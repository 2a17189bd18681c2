package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/pflag"
)

// passwordVariable has no flag, because any user of a host can read a command line.
const passwordVariable = "HASHCLAIM_PASSWORD"

const longestPassword = 16 << 10

// accessFlags name the files that let us in, whatever the topology.
type accessFlags struct {
	passwordFile, ca, cert, key string

	loaded *access // A file may be a pipe, which can be read only once.
}

func (f *accessFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.passwordFile, "password-file", "", "read the password from this `FILE`, in place of "+passwordVariable)
	flags.StringVar(&f.ca, "tls-ca", "", "trust the CA certificates in this PEM `FILE`, in place of the system's")
	flags.StringVar(&f.cert, "tls-cert", "", "present the client certificate in this PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the PEM `FILE` with its private key (default: the certificate's file)")
}

// access is what those files hold.
type access struct {
	password     string
	roots        *x509.CertPool
	certificates []tls.Certificate
}

func (f *accessFlags) load() (access, error) {
	if f.loaded != nil {
		return *f.loaded, nil
	}
	if f.key != "" && f.cert == "" {
		return access{}, usagef("--tls-key needs --tls-cert")
	}
	a := access{password: os.Getenv(passwordVariable)}
	var err error
	if f.passwordFile != "" {
		if a.password, err = readPassword(f.passwordFile); err != nil {
			return a, fmt.Errorf("--password-file: %w", err)
		}
	}
	if f.ca != "" {
		if a.roots, err = readRoots(f.ca); err != nil {
			return a, fmt.Errorf("--tls-ca: %w", err)
		}
	}
	if f.cert != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, cmp.Or(f.key, f.cert))
		if err != nil {
			return a, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its unencrypted key: %w", err)
		}
		a.certificates = []tls.Certificate{pair}
	}
	f.loaded = &a
	return a, nil
}

// readPassword leaves the path out of its errors: it may be the password, given by mistake.
func readPassword(path string) (string, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(file, longestPassword+1))
		_ = file.Close()
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	// Blank lines go, but spaces beside the password may be part of it.
	lines := strings.FieldsFunc(strings.TrimPrefix(string(text), "\ufeff"), func(r rune) bool { return r == '\r' || r == '\n' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the file: %w", err)
	case slices.Contains(text, 0):
		return "", errors.New("the file is UTF-16 or binary; save it as UTF-8")
	case len(lines) != 1 || len(text) > longestPassword:
		return "", errors.New("the file must hold one line, which is the password")
	}
	return lines[0], nil
}

func readRoots(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no PEM certificate", path)
	}
	return roots, nil
}

func (a access) wantsTLS() bool { return a.roots != nil || a.certificates != nil }

// secure completes the configuration that go-redis made of a URL, which is nil without TLS.
func (a access) secure(config *tls.Config) {
	if config != nil {
		config.RootCAs, config.Certificates = a.roots, a.certificates
	}
}

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// nodeDialer accepts a certificate for the URL's host, as go-redis does, and also one for the node's
// own: some deployments share a certificate, and others give each node its own. It is nil without TLS.
func nodeDialer(config *tls.Config, timeout time.Duration) dialer {
	if config == nil {
		return nil
	}
	timeout = cmp.Or(timeout, 5*time.Second) // go-redis's default
	own := config.Clone()
	own.ServerName = ""
	asURLHost := redis.NewDialer(&redis.Options{DialTimeout: timeout, TLSConfig: config})
	asOwnHost := redis.NewDialer(&redis.Options{DialTimeout: timeout, TLSConfig: own})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := asURLHost(ctx, network, addr)
		if errors.As(err, new(x509.HostnameError)) {
			return asOwnHost(ctx, network, addr)
		}
		return conn, err
	}
}
