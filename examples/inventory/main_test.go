package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/redistest"
)

// TestMain lets the test binary stand in for the example, and so for its shops.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "-redis" {
		main()
		return
	}
	m.Run()
}

func TestOversoldWithoutTheLockAndExactWithIt(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	out, err := exec.CommandContext(t.Context(), self, "-redis", redistest.Start(t).Addr).CombinedOutput()
	require.NoError(t, err, "%s", out)

	var unlocked, locked int
	_, err = fmt.Sscanf(string(out), "unlocked: sold %d of 100\nlocked: sold %d of 100\n", &unlocked, &locked)
	require.NoError(t, err, "%s", out)
	assert.Greater(t, unlocked, 100)
	assert.Equal(t, 100, locked)
}
