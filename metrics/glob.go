package metrics

// matches follows Redis's globs, which go by bytes. Unlike path.Match's, their * passes a slash,
// and none is malformed.
func matches(glob, name string) bool {
	var starred bool
	var afterStar, starEnd string // where to go on if the last * must take another byte
	for glob != "" || name != "" {
		if glob == "*" {
			return true
		}
		if glob != "" && glob[0] == '*' {
			glob = glob[1:]
			starred, afterStar, starEnd = true, glob, name
			continue
		}
		if glob != "" && name != "" {
			if rest, ok := matchByte(glob, name[0]); ok {
				glob, name = rest, name[1:]
				continue
			}
		}
		if !starred || starEnd == "" {
			return false
		}
		starEnd = starEnd[1:]
		glob, name = afterStar, starEnd
	}
	return true
}

// matchByte tries the glob's first element, which is no *.
func matchByte(glob string, b byte) (rest string, ok bool) {
	switch {
	case glob[0] == '?':
		return glob[1:], true
	case glob[0] == '[':
		return matchClass(glob[1:], b)
	case glob[0] == '\\' && len(glob) > 1:
		return glob[2:], glob[1] == b
	}
	return glob[1:], glob[0] == b
}

// matchClass starts after the [. A class with no ] ends with the glob.
func matchClass(class string, b byte) (rest string, ok bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for class != "" && class[0] != ']' {
		from, to, size := class[0], class[0], 1
		if from == '\\' && len(class) > 1 {
			from, to, size = class[1], class[1], 2
		} else if len(class) > 2 && class[1] == '-' {
			to, size = class[2], 3
		}
		ok, class = ok || min(from, to) <= b && b <= max(from, to), class[size:]
	}
	return class[min(len(class), 1):], ok != negated
}
