package history

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/text/credential"
)

func (h *History) conceal() {
	for i := range h.Entries {
		h.Entries[i].conceal()
	}
	for i := range h.Windows {
		h.Windows[i].conceal()
	}
	for _, restored := range h.Restored {
		if restored.Entry != nil {
			restored.Entry.conceal()
		} else {
			restored.Window.conceal()
		}
	}
}

func (e *Entry) conceal() {
	redact(&e.Reason, &e.Ticket)
	for i := range e.Fields {
		concealField(&e.Fields[i])
	}
	for i := range e.Changes {
		concealField(&e.Changes[i].Field)
	}
}

func (w *Window) conceal() {
	redact(&w.Reason, &w.Ticket)
	for i := range w.Extensions {
		redact(&w.Extensions[i].Reason, &w.Extensions[i].Ticket)
	}
	for i := range w.Reviews {
		redact(&w.Reviews[i].Comment, &w.Reviews[i].Ticket)
	}
	for i := range w.Changes {
		concealField(&w.Changes[i].Field)
	}
}

func concealField(field *v1alpha1.Field) {
	field.From, field.To = credential.Conceal(field.Path, field.From), credential.Conceal(field.Path, field.To)
}

func redact(texts ...*string) {
	for _, text := range texts {
		*text = credential.Redact(*text)
	}
}
