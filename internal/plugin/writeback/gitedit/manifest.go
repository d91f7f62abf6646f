package gitedit

import (
	"fmt"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/object/handedit"
	"gitonly.dev/gitonly/internal/plugin/writeback/yamledit"
)

// manifest is an object written out in a file.
type manifest struct {
	*checkout
	object v1alpha1.ObjectRef
	file   string
	at     yamledit.Location
	line   int
}

func (m *manifest) String() string { return fmt.Sprintf("%s:%d", m.file, m.line) }

func (m *manifest) document() (any, error) {
	file, err := m.parse(m.file)
	if err != nil {
		return nil, err
	}
	return valueAt(file.Documents(), m.at...), nil
}

func (m *manifest) rewrite(after any) error {
	before, err := m.document()
	if err != nil {
		return err
	}
	if valueAt(before, "sops") != nil {
		return fmt.Errorf("%s is encrypted with SOPS; edit it with sops", m.file)
	}
	return m.apply(m.file, yamledit.Diff(m.at, before, after)...)
}

func (m *manifest) edit(edit handedit.Edit, _ []Request) error {
	file, err := m.parse(m.file)
	if err != nil {
		return err
	}
	document, _ := m.at.In(file.Documents())
	if valueAt(document, "sops") != nil {
		return fmt.Errorf("%s is encrypted with SOPS; edit it with sops", m.file)
	}
	p := newPlan(m.object, document)
	if err := p.edit(edit); err != nil {
		return fmt.Errorf("%s:%d %w", m.file, file.Line(m.at.Then(p.stoppedAt...)), err)
	}
	return m.apply(m.file, within(m.at, p.ops)...)
}

// within moves ops that were planned for a value to where that value is.
func within(at yamledit.Location, ops []yamledit.Op) []yamledit.Op {
	moved := make([]yamledit.Op, len(ops))
	for i, op := range ops {
		moved[i] = yamledit.Op{Action: op.Action, At: at.Then(op.At...), Value: op.Value}
	}
	return moved
}
