package main

import (
	"strings"
	"testing"
)

func TestTheManPageHasEveryCommandAndItsFlags(t *testing.T) {
	root := rootCommand()
	page := manPage(root)
	wanted := []string{`\-\-log\-level`, `\-c, \-\-config\fR \fIfile`, `\-\-apply\-interval`}
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			wanted = append(wanted, `.SS "plumline `+cmd.Name())
		}
	}
	for _, want := range wanted {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	if got, want := roff(".a\\b\n'c"), `\&.a\eb`+"\n"+`\&'c`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
