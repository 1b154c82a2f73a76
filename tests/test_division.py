import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dec.classes import CITYSCAPES, Classes
from dec.division import Category, Division
from dec.errors import DecError

MERGES = ["BV+HT", "BT+VH", "B+V+HT", "B+VT+H", "BV+H+T", "BT+V+H", "BVT+H"]
FARM = Classes.named(["soil", "crop", "weed"])


def members(name):
    return [c.member_names for c in Division.named(CITYSCAPES, name).categories.values()]


def test_table_i():
    assert members("B+V+H+T") == [
        ["road", "sidewalk", "building", "wall", "fence", "vegetation", "terrain", "sky"],
        ["car", "truck", "bus", "train"],
        ["person", "rider", "motorcycle", "bicycle"],
        ["traffic light", "traffic sign", "pole"],
    ]


@pytest.mark.parametrize("name", MERGES)
def test_a_merge_joins_the_categories_of_its_letters(name):
    by_letter = dict(zip("BVHT", members("B+V+H+T"), strict=True))
    expected = [{x for letter in part for x in by_letter[letter]} for part in name.split("+")]
    assert [set(category) for category in members(name)] == expected


def test_the_order_of_letters_in_a_category_does_not_matter():
    assert members("tb+hv") == members("BT+VH")


@pytest.mark.parametrize(("number", "last"), [(1, "car"), (2, "sky"), (3, "road"), (4, "terrain")])
def test_table_vii(number, last):
    categories = members(f"random-{number}")
    assert [len(category) for category in categories] == [8, 4, 4, 3]
    assert categories[-1][-1] == last


def test_background_does_not_turn_poles_into_vegetation():
    """Algorithm 1, run in place as printed, does."""
    lookup = Division.named(CITYSCAPES, "B+V+H+T").categories["background"].lookup
    assert lookup[[0, 5, 6, 7, 8, 255]].tolist() == [0, 8, 8, 8, 5, 255]


@given(
    st.integers(2, 254).flatmap(
        lambda n: st.tuples(st.permutations(range(n)), st.integers(1, n - 1))
    )
)
def test_category_labels_keep_all_that_the_label_says(drawn):
    order, cut = drawn
    classes = Classes.named([f"c{i}" for i in range(len(order))])
    names = [classes.names[i] for i in order]
    division = Division.of(classes, {"a": names[:cut], "b": names[cut:]})
    for index in range(len(order)):
        claims = [
            category.members[label]
            for category in division.categories.values()
            if (label := category.lookup[index]) != len(category.members)
        ]
        assert claims == [index]
    for category in division.categories.values():
        assert category.lookup[255] == 255
        assert category.lookup[: len(order)].max() == len(category.labels) - 1 < 255


def test_an_undivided_model_has_no_other_category():
    category = Category.of(FARM, [], "")
    assert category.labels == FARM
    assert np.array_equal(category.lookup[:3], [0, 1, 2])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": ["soil"], "b": ["crop"]}, "misses weed"),
        ({"a": ["soil", "crop"], "b": ["crop", "weed"]}, "repeats crop"),
        ({"a": ["soil"], "b": ["crop", "weeds"]}, "Did you mean 'weed'"),
        ({"a": ["soil", "crop", "weed"]}, "at least two"),
        ({"a": ["soil", "crop", "weed"], "b": []}, "no classes"),
    ],
)
def test_a_faulty_division_is_refused(groups, message):
    with pytest.raises(DecError, match=message):
        Division.of(FARM, groups)


@pytest.mark.parametrize("name", ["B+V+H", "BV+VHT", "B+V+H+T+", "BVHT", "random-5"])
def test_a_faulty_name_is_refused(name):
    with pytest.raises(DecError, match=r"DEC\.DIVISION"):
        Division.named(CITYSCAPES, name)


def test_class_names_match_in_any_case_and_with_underscores():
    assert CITYSCAPES.index("Traffic_Light", "") == CITYSCAPES.index(" traffic-light", "") == 6


@pytest.mark.parametrize(
    ("names", "colors", "message"),
    [
        (["a"], [], "2 to 254"),
        (list(map(str, range(255))), [], "2 to 254"),
        (["a_b", "A b"], [], "repeats"),
        (["a", "ignore"], [], "not a class"),
        ([True, "b"], [], "quotes"),
        (["a", "b"], ["#ff0000"], "1 colours"),
        (["a", "b"], ["red", [0, 0, 0]], "'red' is not"),
    ],
)
def test_faulty_classes_are_refused(names, colors, message):
    with pytest.raises(DecError, match=message):
        Classes.named(names, colors)


def test_colours_are_read_or_chosen_apart():
    given_colors = Classes.named(["a", "b", "c"], ["#ff0080", [1, 2, 3], "4, 5, 6"]).colors
    assert given_colors == ((255, 0, 128), (1, 2, 3), (4, 5, 6))
    assert len(set(Classes.named(range(254)).colors)) == 254
