"""Has Flask answer requests from its test client, with a template and with JSON."""

import flask

app = flask.Flask(__name__)
page = app.jinja_env.from_string("{% for row in rows %}<li>{{ row.name }}: {{ row.price }}</li>{% endfor %}")


@app.route("/orders/<int:number>")
def orders(number):
    rows = [{"name": f"item {number + i}", "price": i * 1.5} for i in range(20)]
    return page.render(rows=rows) if number % 2 else flask.jsonify(rows)


client = app.test_client()
print("done", sum(len(client.get(f"/orders/{number}").data) for number in range(16_000)))
