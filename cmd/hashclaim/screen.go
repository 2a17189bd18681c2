package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/hashclaim/hashclaim/internal/display"
)

const (
	cursorHome = "\x1b[H"
	clearLine  = "\x1b[K" // from the cursor on
	clearBelow = "\x1b[J"
)

// screen is a terminal that is drawn over. It changes no mode, so nothing needs undoing at the end.
type screen struct{ file *os.File }

// newScreen is nil unless out is a terminal that can move its cursor.
func newScreen(out io.Writer) *screen {
	if file, isFile := out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return &screen{file}
	}
	return nil
}

// draw cuts the text to the screen's size, since a screen that scrolls cannot be drawn over.
func (s *screen) draw(text string) error {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if width, height, err := term.GetSize(int(s.file.Fd())); err == nil && width > 2 && height > 2 {
		if room := height - 2; len(lines) > room+1 {
			lines = append(lines[:room], fmt.Sprintf("(%d more lines)", len(lines)-room))
		}
		for i := range lines {
			lines[i] = display.Short(lines[i], width-1)
		}
	}
	_, err := fmt.Fprint(s.file, cursorHome, strings.Join(lines, clearLine+"\n"), clearLine, "\n", clearBelow)
	return err
}
