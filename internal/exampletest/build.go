// Package exampletest gives tests the built command, and runs the shell blocks of a README as its
// reader would, against a server of the test's own.
package exampletest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// binaryVariable names a command that is already built, since linking one is slow under -race.
const binaryVariable = "HASHCLAIM_TEST_BINARY"

// Build returns the path of the command: $HASHCLAIM_TEST_BINARY, or one that `go install` puts in dir.
func Build(dir string) (string, error) {
	if built := os.Getenv(binaryVariable); built != "" {
		if _, err := os.Stat(built); err != nil || !filepath.IsAbs(built) {
			return "", fmt.Errorf("%s must be the absolute path of a built command, not %q", binaryVariable, built)
		}
		return built, nil
	}
	install := exec.Command("go", "install", "github.com/hashclaim/hashclaim/cmd/hashclaim")
	install.Env = append(os.Environ(), "GOBIN="+dir)
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the command: %w\n%s", err, out)
	}
	return filepath.Join(dir, "hashclaim"), nil
}

// Binary is Build for one test.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := Build(t.TempDir())
	require.NoError(t, err)
	return path
}

// Environ is this process's environment, less any settings of the command, and with these added.
func Environ(added ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HASHCLAIM_") })
	return slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, added)
}

// Program is the path in the variable, or the program on PATH. Without one a test skips, or in CI fails.
func Program(t testing.TB, name, variable string) string {
	t.Helper()
	if path := os.Getenv(variable); path != "" {
		return path
	}
	path, err := exec.LookPath(name)
	if err != nil {
		advice := fmt.Sprintf("this test needs %s: install it, or set %s to its path", name, variable)
		if os.Getenv("CI") != "" {
			t.Fatal(advice)
		}
		t.Skip(advice)
	}
	return path
}
