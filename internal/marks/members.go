package marks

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
