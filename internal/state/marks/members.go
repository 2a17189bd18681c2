package marks

import "strings"

// EachMember checks that text is one JSON object, as an entry must be, and calls visit with each
// top-level member's name and JSON text. With an error, it returns how far the text is sound.
func EachMember(text string, visit func(name, value string)) (sound int, err error) {
	if _, err = walkObject(text, func(m member) { visit(nameOf(text, m), text[m.value:m.end]) }); err == nil {
		return len(text), nil
	}
	w := walker{text: text}
	_ = w.value(0)
	return w.pos, err
}

// Path is where a path such as customer.id leads in an object. It is the zero value if that is nowhere.
type Path struct {
	// Name and Value are those of the top-level member that it goes through, and Rest is what is left of it from there.
	Name, Value, Rest string
	// End is the JSON text at its end.
	End string
}

// Follow looks for a path in an object. A member whose own name has the dots wins, and of two with one name the last.
// If no member matches exactly, one in another letter case does.
func Follow(object, path string) Path {
	if found := follow(object, path, func(a, b string) bool { return a == b }); found.End != "" {
		return found
	}
	return follow(object, path, strings.EqualFold)
}

func follow(object, path string, same func(a, b string) bool) (found Path) {
	_, err := walkObject(object, func(m member) {
		name, value := nameOf(object, m), object[m.value:m.end]
		switch n := len(name); {
		case n < len(found.Name) || n > len(path) || !same(name, path[:n]):
		case n == len(path):
			found = Path{name, value, "", value}
		case path[n] == '.':
			if end := follow(value, path[n+1:], same).End; end != "" {
				found = Path{name, value, path[n+1:], end}
			}
		}
	})
	if err != nil {
		return Path{}
	}
	return found
}

// Member is the JSON text at a path, or "" if there is none.
func Member(object, path string) string { return Follow(object, path).End }

// Unquote is the text of a JSON string. Any other JSON text stays as it is.
func Unquote(json string) (text string, isString bool) {
	if !strings.HasPrefix(json, `"`) {
		return json, false
	}
	return nameOf(json, member{nameEnd: len(json)}), true
}
