package jsonview

// manyMembers is the size from which two objects are compared by their bytes before they are split.
const manyMembers = 64

// Differing narrows two objects to the members that may differ. For large objects that is what lies between
// their common start and their common end, so one changed key among thousands costs little more than a
// comparison of bytes. Only the Members and the children of the results may be used.
func Differing(a, b *Value) (_, _ *Value) {
	if !a.isLargeObject() || !b.isLargeObject() {
		return a, b
	}
	left, right := a.scanner(), b.scanner()
	start, end := commonPrefix(a.Raw(), b.Raw()), commonSuffix(a.Raw(), b.Raw())
	for next := left; ; left = next {
		if next.member(); next.at-int(a.span.start) >= start || next.at == int(a.span.end) {
			break
		}
	}
	right.at += left.at - int(a.span.start) - len("{")

	var onlyA, onlyB []Member
	for {
		restA, restB := int(a.span.end)-left.at, int(b.span.end)-right.at
		switch {
		case restA == restB && restA <= end:
			ofA, ofB := &split{members: onlyA}, &split{members: onlyB}
			return a.narrowed(ofA, ofB), b.narrowed(ofB, ofA)
		case restA >= restB:
			onlyA = append(onlyA, left.member())
		default:
			onlyB = append(onlyB, right.member())
		}
	}
}

// differing is what Differing found. It answers lookups of the keys that changed, which are the ones that get asked for.
type differing struct{ own, other *split }

func (v *Value) narrowed(own, other *split) *Value {
	if v.split == nil || v.split.differing != nil {
		v.split = &split{differing: &differing{own, other}}
	}
	return &Value{document: v.document, span: v.span, split: own}
}

func (d *differing) lookUp(key string) (value *Value, known bool) {
	if i := d.own.find(key); i >= 0 {
		return d.own.members[i].Value(), true
	}
	return nil, d.other.find(key) >= 0
}

func (v *Value) isLargeObject() bool {
	if len(v.Raw()) < manyMembers*len(`"k":0,`) || !v.IsObject() {
		return false
	}
	known, _ := v.document.containerAt(int(v.span.start))
	return known.members >= manyMembers
}

// scanner stands before an object's first member.
func (v *Value) scanner() scanner {
	return scanner{document: v.document, at: int(v.span.start) + len("{"), checked: true}
}

// member steps over an object's member, and the comma or brace after it. The text must have been checked.
func (s *scanner) member() Member {
	key, _ := s.key()
	s.peek()
	start := s.at
	_ = s.value(0)
	member := Member{Key: unquote(key), value: Value{document: s.document, span: s.spanFrom(start)}}
	s.peek()
	s.at++
	return member
}

// block is how many bytes are compared at once.
const block = 256

func commonPrefix(a, b string) (same int) {
	shorter := min(len(a), len(b))
	for same+block <= shorter && a[same:same+block] == b[same:same+block] {
		same += block
	}
	for same < shorter && a[same] == b[same] {
		same++
	}
	return same
}

// commonSuffix may stop short by up to a block.
func commonSuffix(a, b string) (same int) {
	for same+block <= min(len(a), len(b)) && a[len(a)-same-block:len(a)-same] == b[len(b)-same-block:len(b)-same] {
		same += block
	}
	return same
}
