package input

import (
	"errors"
	"io"
	"slices"
	"strings"
)

var usualDelimiters = []string{",", ";", "\t", "|"}

// header is a row, as one delimiter splits it.
type header struct {
	names       []string // without the empty ones at the end
	delimiter   string
	padded      bool
	first, last int // its lines
}

// findHeader looks for the first row that names the key, under any of the delimiters. It leaves
// the rows just past it.
func findHeader(r *rows, key string, delimiters []string) (*header, error) {
	r.keeping = true
	var widest *header
	for line := 0; line < len(r.kept)+1 && line < mostKept; line++ {
		var found *header
		for _, h := range splitEachWay(r, line, delimiters) {
			if widest == nil || len(h.names) > len(widest.names) {
				widest = h
			}
			switch {
			case !h.has(key):
			case found == nil || len(found.names) == 1 && len(h.names) > 1:
				found = h
			case len(h.names) > 1:
				return nil, errorAt(h.first, "the header has the column %q whether it is split at %q or at %q; choose with --delimiter", key, found.delimiter, h.delimiter)
			}
		}
		if found != nil && !isTitle(r, found, key, delimiters) {
			r.keeping, r.delimiter, r.padded = false, found.delimiter, found.padded
			r.rewind(found.last)
			return found, nil
		}
	}
	switch {
	case r.failed != nil && !errors.Is(r.failed, io.EOF):
		return nil, r.failed
	case isBlank(r.kept) && r.failed != nil:
		return nil, io.EOF
	case widest == nil:
		return nil, errorAt(1, "found neither JSON nor a header with the column %q", key)
	}
	return nil, errorAt(widest.first, "no column is named %q; the columns seem to be: %s; check --key, or give --format or --delimiter", key, listNames(widest.names))
}

func (h *header) has(key string) bool {
	_, count := findKey(h.names, key)
	return count > 0
}

// isTitle reports whether a row only mentions the key: the next one does too, and has more columns.
func isTitle(r *rows, h *header, key string, delimiters []string) bool {
	return slices.ContainsFunc(splitEachWay(r, h.last, delimiters), func(next *header) bool {
		return next.has(key) && len(next.names) > len(h.names) && (next.delimiter == h.delimiter || len(h.names) == 1)
	})
}

// splitEachWay reads the first row after this line, with each delimiter under which it is well formed.
func splitEachWay(r *rows, line int, delimiters []string) (headers []*header) {
	for _, delimiter := range delimiters {
		r.rewind(line)
		r.delimiter, r.padded = delimiter, true
		cells, first, err := r.next()
		if err != nil {
			continue
		}
		h := &header{delimiter: delimiter, first: first, last: r.line}
		for _, cell := range cells {
			h.names = append(h.names, strings.TrimSpace(cell))
		}
		for h.names[len(h.names)-1] == "" {
			h.names = h.names[:len(h.names)-1]
		}
		// Only a header with a space after every delimiter shows that such spaces are not data.
		h.padded = len(h.names) > 1 && strings.Count(r.kept[first-1], delimiter+" ") >= len(h.names)-1
		headers = append(headers, h)
	}
	return headers
}
