package secret

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

// In these command lines "¦" stands between arguments, and a secret stands in «».
var withSecrets = []string{
	"backup¦--password=«hunter2»¦--verbose",
	"backup¦--api-token¦«hunter2»¦--to¦s3",
	"env¦KEY=«x»¦AWS_SECRET_ACCESS_KEY=«wJal/K7+bPx»¦PGPASSWORD=«123»¦SECRET_KEY_BASE=«abc»¦API_KEY_2=«abcd»¦make",
	"env¦DB_PASSWORD_PROD=«abc»¦GITHUB_TOKEN=«abc»¦MYSQL_PWD=«abc»¦SSHPASS=«abc»¦NPM_TOKEN_CI=«abc»¦make",
	"java¦-Djavax.net.ssl.trustStorePassword=«changeit»¦-Dfoo.password=«x»¦-Dpassword=«x»¦-jar¦shop.jar",
	"keytool¦-storepass¦«changeit»¦-list",
	"app¦--clientSecret=«a;b&c,d»¦--spring.datasource.password=«$ecret1»¦--api-keys¦«a,b»",
	"app¦--proxy-password¦«abc»¦--cache-token=«abc»¦--key¦«c2VjcmV0»¦--token¦«-x7Yabc»",
	"psql¦postgres://alice:«p@ss»@db:5432/shop?sslmode=require",
	"psql¦postgres://alice:«pa/ss»@db/shop",
	"app¦redis://:«hunter2»@cache:6379/0¦amqp://guest:«guest»@mq",
	"git¦clone¦https://«abc123»@github.com/a/b.git¦https://«0123456789abcdef01234567:x-oauth-basic»@github.com/a/b",
	"wget¦https://h/f?a=1&access_token=«abc»&X-Amz-Signature=«0f0f»&b=2#id_token=«abc»",
	"app¦jdbc:mysql://db/shop?user=a&password=«abc»&useSSL=true",
	"app¦Server=db;User Id=sa;Password=«abc»;Database=shop",
	"app¦--dsn=alice:«hunter2»@tcp(db:3306)/shop¦host=db password=«abc» dbname=shop",
	"sqlplus¦scott/«tiger»@orcl",
	"app¦jdbc:oracle:thin:scott/«tiger»@db:1521/x",
	"mount¦-o¦username=a,password=«abc»,uid=1000¦//h/share",
	"mysql¦-uroot¦-p«hunter2»¦-P3306¦shop",
	"sudo¦/usr/bin/mysqldump¦-p«hunter2»¦shop",
	"redis-cli¦-h¦cache¦-a¦«hunter2»¦ping",
	"redis-server¦--requirepass¦«abc»¦--masterauth¦«abc»",
	"curl¦-u¦alice:«hunter2»¦-sSu¦bob:«x»¦--user¦carol:«x»¦-udave:«x»¦-u¦«key»:¦https://h/",
	"sshpass¦-p¦«hunter2»¦ssh¦-p¦22¦host",
	"docker¦login¦-u¦alice¦-p¦«hunter2»¦registry",
	"docker¦run¦-e¦POSTGRES_PASSWORD=«abc»¦--env=TOKEN=«abc»¦-p¦5432:5432¦postgres:16",
	"kubectl¦create¦secret¦generic¦db¦--from-literal=password=«abc»",
	"openssl¦enc¦-k¦«abc»¦-passin¦«pass:abc»",
	"smbclient¦-U¦alice%«abc»¦//h/s",
	"aws¦configure¦set¦aws_secret_access_key¦«abcd»",
	"app¦«ghp_16C7e42F292c6912E7710c838347Ae178B4a»¦--id=«AKIAIOSFODNN7EXAMPLE»¦«eyJhbGciOiJIUzI1NiJ9.e30.c2ln»",
	"curl¦https://hooks.slack.com/services/«T0/B0/XXXX»",
	`app¦{"user":"a","password":"«a b»","db":{"apiKey":"«abcd»","pin":«123456»},"n":1}`,
	`app¦--config={'secret': '«a\'b»', 'n': 1}`,
	`curl -H "Authorization: Bearer «abc»" -H 'X-Api-Key: «abcd»' -H "Cookie: «a=1; b=2»" -H "Accept: */*" https://h/`,
	`curl -d "{\"password\":\"«abc»\"}" https://h/`,
	`sh¦-c¦PASSWORD=«abc» make deploy && mysql -p«abc» shop; ls -pl`,
	`bash¦-lc¦export TOKEN="«a b»"; app --password '«a b»' --secret=«a\ b» --key-file k`,
	`sh¦-c¦sh -c 'app --token «abc»'`,
	`python3¦-c¦connect(user='a', password='«a b»'); run(["app", "--token", "«abc»"]); env["API_KEY"] = "«abcd»"`,
	`psql¦-c¦ALTER USER a PASSWORD '«abc»'; CREATE USER b IDENTIFIED BY '«abc»'`,
	`don't run app --password «abc» twice`,
	`mysql¦-e¦"SET x=1; select 1 || 2"¦-p«abc»`,
	`curl¦-H¦'Content-Type: text/plain; charset=utf-8'¦-u¦alice:«abc»¦https://h/`,
	"wget¦https://h/cb?code=«4f9a1c77»&state=x¦https://h/?user%5Bpassword%5D=«abc»&to=%2Fa%3Fkey%3D«abcd»&b=1",
	"app¦redis://«abc»@cache¦--user¦root:«abc»¦--login=bob:«abc»¦--pass-phrase¦«abc»¦VAULT_SECRET_ID=«abc»¦SIGNINGKEY=«abcd»",
	"redis-cli¦AUTH¦«abc»",
	`sh¦-c¦echo «abc» | docker login -u a --password-stdin && printf «'%s' "a b"»|sudo -S true`,
	// The kernel cuts a name at 15 bytes.
	"redis://:«hunter»", "a «ghp_16C7e42F2»", "a --token=«abcde»",
}

// These have blanks within an argument, and so would mean something else as one line.
var argumentsWithSecrets = []string{
	"app¦--password=«a b c»¦--secret¦«d e»¦PASSWORD=«f g»¦--token=«'quoted' too»",
	"curl¦-H¦Authorization: Bearer «abc»¦-H¦Authorization: «abc def»¦-H¦PRIVATE-TOKEN: «abc»¦--header=Cookie: «a=1; b=2»",
	"curl¦-H¦Content-Type: text/plain; charset=utf-8¦-u¦alice:«abc»",
	"app¦user: a\npassword: «abc»\nport: 1",
	"app¦«-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----»¦next",
}

var ordinary = []string{
	"make¦-j8¦CC=gcc¦PWD=/src¦OLDPWD=/¦SSH_AUTH_SOCK=/tmp/agent¦GIT_ASKPASS=echo¦KEYMAP=us¦MAX_TOKENS=100",
	"llm¦--max-tokens¦100¦--max_new_tokens=5¦--tokenizer¦gpt2¦--eos-token¦</s>¦--token-limit¦9000¦--tokens¦4096",
	"app¦--key-file¦path¦--password-file=/run/pw¦--password-stdin¦--tls-key¦server.key¦--secret-name¦db¦--token-ttl¦1h",
	"app¦--no-password¦shop¦--auth=false¦--keyspace¦shop¦--author¦alice¦--monkey¦see¦--bypass¦cache¦--cache-key¦v1-linux",
	"psql¦--password¦-h¦db¦-p¦5432¦postgres://alice@db:5432/shop",
	"mysql¦-p¦shop¦-P¦3306",
	"sort¦--key=2¦-k¦3¦-u",
	"ffmpeg¦-i¦a.mp4¦-pass¦1¦-passlogfile¦log¦-keyint_min¦25",
	"ssh¦-p¦22¦-o¦PasswordAuthentication=no¦-o¦StrictHostKeyChecking=no¦-i¦~/.ssh/key¦git@host:a/b.git",
	"rsync¦-a¦alice@host:/srv/¦ssh://git@host:22/a¦http://[::1]:80/¦http://localhost:8080?to=a@b.org¦https://h/@scope/p",
	"docker¦run¦-p¦80:80¦-u¦1000:1000¦-v¦/a:/b¦nginx:1.25@sha256:0f0f¦npm:left-pad@latest",
	"chromium¦--type=renderer¦--password-store=basic¦--field-trial-handle=3,i,123¦--enable-features=A,B¦--use-mock-keychain",
	"java¦-Xmx2g¦-XX:+UseG1GC¦-Djavax.net.ssl.keyStore=/etc/ks.jks¦-Djava.security.auth.login.config=jaas.conf¦-cp¦a.jar:b.jar",
	"cc1plus¦-DTOKEN_MAX=64¦-fpass-plugin=x.so¦-O2¦-o¦token.o¦key.cc¦Token::Kind",
	"kubelet¦--authorization-mode=Webhook¦--tls-private-key-file=/etc/k.pem¦--anonymous-auth=false¦--token-auth-file=/t",
	"node¦npm_config_registry_and_some_more_words=1¦sk-learn-is-not-a-token-of-any-service¦hf_hub_download",
	`sh¦-c¦app --password "$DB_PASSWORD" --token=${TOKEN} http://h:$PORT/ && curl -u a:$PW h | cat /run/token`,
	"sh¦-c¦PASSWORD= app; mysql shop; mkdir -p a",
	"postgres: alice shop 10.0.0.7(5432) idle",
	"nginx: master process /usr/sbin/nginx -g daemon on; master_process on;",
	`sh¦-c¦echo "$PW" | docker login --password-stdin; echo hello | sudo tee f; mysql -e 'a;b'; mkdir -pv a`,
	"Xvfb¦:99¦-auth¦/tmp/xvfb-run.Ab3dEf/Xauthority",
	"initdb¦--auth=scram-sha-256¦--user¦alice¦--user=1000:1000¦https://h/?code=US",
	"docker¦run¦--user¦app:staff¦nginx",
	"cc¦-DUSE_TOKEN=1¦-c¦a.c",
	"git¦log¦--pretty=format:%h@%an",
	"sshd: alice@pts/0",
	"open /var/lib/token: permission denied",
}

func spell(line string) (input, want string) {
	var masked strings.Builder
	for i, part := range strings.Split(strings.ReplaceAll(line, "»", "«"), "«") {
		masked.WriteString([]string{part, Mask}[i%2])
	}
	return strings.NewReplacer("«", "", "»", "").Replace(line), masked.String()
}

func TestSecretsAreMaskedAndNothingElse(t *testing.T) {
	for _, line := range slices.Concat(withSecrets, argumentsWithSecrets, ordinary) {
		input, want := spell(line)
		for _, given := range []string{input, want} {
			if got := strings.Join(Args(strings.Split(given, "¦")), "¦"); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	}
}

func TestATitleOrAScriptIsMaskedAsItsArgumentsAre(t *testing.T) {
	for _, line := range slices.Concat(withSecrets, ordinary) {
		input, want := spell(strings.ReplaceAll(line, "¦", " "))
		if got := Args([]string{"sh", "-c", input})[2]; got != want || Line(input) != want {
			t.Errorf("got  %s\nand  %s\nwant %s", got, Line(input), want)
		}
	}
}

func TestProseKeepsTheWordAfterAnOption(t *testing.T) {
	input, want := spell("--anonymize-key does nothing; cannot load http://a:«b»@h/?token=«abc»: not found")
	if got := Text(input); got != want {
		t.Errorf("got %s", got)
	}
}

func TestANameThatWasCutFromATitleFollowsTheTitle(t *testing.T) {
	proc := Masker{}.Proc(model.ProcessInfo{Name: "job bob:hunter2", Args: []string{"job bob:hunter2x@db"}})
	if proc.Name != "job bob:***" || proc.Args[0] != "job bob:***@db" {
		t.Errorf("got %q and %q", proc.Name, proc.Args)
	}
}

func TestNodesThatDifferOnlyInASecretStayApart(t *testing.T) {
	dumpOf := func(paths ...string) *model.Dump {
		dump := &model.Dump{Processes: make([]model.ProcessSample, 1)}
		for _, path := range paths {
			dump.Processes[0].Nodes = append(dump.Processes[0].Nodes, model.Node{Path: path})
		}
		return dump
	}
	paths := []string{"c/h?token=a/x", "c/h?token=b/x", "c/h?token=a", "c/https://u:pw@h/y", `w(https:\\h\?token=a)/dom`, "plain"}
	want := dumpOf("c/h?token=***/x", "c/h?token=***2/x", "c/h?token=***", "c/https://u:***@h/y", `w(https:\\h\?token=***)/dom`, "plain")
	input := dumpOf(paths...)
	for _, dump := range []*model.Dump{input, want} {
		if got := (Masker{}).Dump(dump); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got.Processes[0].Nodes)
		}
	}
	if !reflect.DeepEqual(input, dumpOf(paths...)) {
		t.Error("the input was changed")
	}
}

// Quadratic time would take hours on any of these, and so run into the timeout of the tests.
func TestHostileTextTakesLinearTime(t *testing.T) {
	for _, piece := range []string{"a://a:x/", "a:", "key=", `key="`, "-a ", "curl -u ", "a ", "-----BEGIN ", "key=true,", `"cookie:$A`, "=a:", " ", "echo |", "--user=", "key%3D"} {
		if got := Args([]string{"a" + strings.Repeat(piece, 1<<20/len(piece)), "--password=hunter2"}); strings.Contains(got[1], "hunter2") {
			t.Errorf("a secret after many %q stays", piece)
		}
	}
}

func FuzzMasking(f *testing.F) {
	for _, line := range slices.Concat(withSecrets, argumentsWithSecrets, ordinary) {
		input, _ := spell(line)
		f.Add(strings.ReplaceAll(input, "¦", separator))
	}
	f.Fuzz(func(t *testing.T, text string) {
		args := strings.Split(text, separator)
		if got := Args(args); len(got) != len(args) {
			t.Errorf("%q became %q", args, got)
		}
		if got := scan(text, nodePath); strings.Count(got, "/") != strings.Count(text, "/") {
			t.Errorf("the path %q became %q", text, got)
		}
	})
}
