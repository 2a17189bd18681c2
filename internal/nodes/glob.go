package nodes

// Matches reports whether SCAN would find this key with this glob. Like Redis, it goes by bytes.
func Matches(glob, key string) bool {
	var afterStar, starEnd string // where to go on from, if the last star has to take one more byte
	starred := false
	for glob != "" || key != "" {
		if glob != "" && glob[0] == '*' {
			glob = glob[1:]
			starred, afterStar, starEnd = true, glob, key
			continue
		}
		if glob != "" && key != "" {
			if rest, ok := matchByte(glob, key[0]); ok {
				glob, key = rest, key[1:]
				continue
			}
		}
		if !starred || starEnd == "" {
			return false
		}
		starEnd = starEnd[1:]
		glob, key = afterStar, starEnd
	}
	return true
}

// matchByte holds a byte against a glob's first item, and returns what follows that item.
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

func matchClass(class string, b byte) (rest string, ok bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for class != "" && class[0] != ']' {
		switch {
		case class[0] == '\\' && len(class) > 1:
			ok, class = ok || class[1] == b, class[2:]
		case len(class) > 2 && class[1] == '-':
			ok, class = ok || min(class[0], class[2]) <= b && b <= max(class[0], class[2]), class[3:]
		default:
			ok, class = ok || class[0] == b, class[1:]
		}
	}
	return class[min(1, len(class)):], ok != negated
}
