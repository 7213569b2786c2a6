package source

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u@h/d":                                     "u||[h:3306]|d|preferred",
		"mariadb://u%40x:p%2F%3F+:@#@h:1/d%20b":             "u@x|p/?+:@#|[h:1]|d b|preferred",
		"mysql://u:p@a,b:2,[::1],[::2]:4":                   "u|p|[a:3306 b:2 [::1]:3306 [::2]:4]||preferred",
		"mysql://u@/d?socket=/run/my.sock":                  "u||[/run/my.sock]|d|preferred",
		"mysql://u@h/d?ssl-ca=ca.pem":                       "u||[h:3306]|d|verify-ca",
		"mysql://u@h/d?ssl-mode=VERIFY_IDENTITY&ssl-ca=a+b": "u||[h:3306]|d|verify-identity",
	} {
		a, err := ParseURL(url)
		if got := fmt.Sprintf("%s|%s|%v|%s|%s", a.User, a.secret(), a.endpoints(), a.Database, a.tls.mode); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", url, got, err, want)
		}
	}
}

func TestMalformedURLsKeepThePassword(t *testing.T) {
	for _, url := range []string{
		"u:hunter2@h/d", "postgres://u:hunter2@h/d", "mysql://u:hunter2/d", "mysql://:hunter2@h/d",
		"mysql://u:hunter2%zz@h/d", "mysql://u:a/hunter2@h/d", "mysql://u:a?hunter2@h/d", "mysql://u@h:hunter2/d",
		"mysql://u@h/d?password=hunter2", "mysql://u@h/d?hunter2", "mysql://u@h/d?ssl-mode=hunter2",
		"mysql://u:hunter2@/d", "mysql://u:hunter2@h,/d", "mysql://u:hunter2@h:0/d", "mysql://u:hunter2@tcp(h:3306)/d",
		"mysql://u:hunter2@h/d?ssl-mode=verify-ca", "mysql://u:hunter2@h/d?ssl-cert=c", "mysql://u:hunter2@h/d?socket=/s",
		"mysql://u:hunter2@h/d?ssl-mode=required&ssl-ca=c",
	} {
		if _, err := ParseURL(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

func TestAddressPrintsNoPassword(t *testing.T) {
	a, err := ParseURL("mysql://u@h/d")
	if err != nil {
		t.Fatal(err)
	}
	a = a.WithPassword("hunter2")
	text := fmt.Sprintf("%s %#v %+v", a, a, Server{address: a})
	if !strings.HasPrefix(text, "mysql://u@h:3306/d ") || strings.Contains(text, "hunter2") || a.secret() != "hunter2" {
		t.Error(text)
	}
}
