<?xml version="1.0" encoding="UTF-8"?>
{# HTML travels as the text of an element, so it is escaped once more. A category's `/` is doubled. #}
<quiz>
{% for spec, items in bank.items() %}
  <question type="category">
    <category><text>$course$/top/{{ title.strip("/ ") | replace("/", "//") or "Quiz" }}/{{ spec.title }}</text></category>
  </question>
{% for item in items %}
  <question type="multichoice">
    <name><text>{{ spec.title }}, version {{ loop.index }}</text></name>
    <questiontext format="html"><text>{% filter forceescape %}<p>{{ item.question.prompt | prose }}</p><pre>{{ item.question.text }}</pre>{% if item.question.reminder %}<p>{{ item.question.reminder | prose }}</p>{% endif %}{% endfilter %}</text></questiontext>
    <defaultgrade>1</defaultgrade>
    <single>true</single>
    <shuffleanswers>true</shuffleanswers>
    <answernumbering>ABCD</answernumbering>
{% for choice in item.choices %}
    <answer fraction="{{ 100 if choice.is_correct else 0 }}" format="html">
      <text>{{ choice | format_choice | prose | forceescape }}</text>
      <feedback format="html"><text>{{ choice.explanation | prose | forceescape }}</text></feedback>
    </answer>
{% endfor %}
  </question>
{% endfor %}
{% endfor %}
</quiz>
