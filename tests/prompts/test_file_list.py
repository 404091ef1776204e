from olympus.prompts.file_list import ROOM, file_list


def test_a_small_project_is_listed_whole():
    assert file_list(["README.md", "src/shop/cart.py", "tests/test_cart.py"]).splitlines() == [
        "./: README.md",
        "src/shop/: cart.py",
        "tests/: test_cart.py",
    ]


def test_the_room_goes_to_the_source_before_docs_and_tests():
    source = [f"src/shop/{part}/module_{number}.py" for part in ("orders", "stock") for number in range(60)]
    others = [
        f"{top}/part_{part}/file_{number}.py" for top in ("docs", "tests") for part in range(40) for number in range(50)
    ]
    listed = file_list(sorted(source + others))
    assert len(listed) <= ROOM and listed.count("module_") == 120 and "docs/part_1/:" not in listed


def test_a_huge_folder_is_cut_short_with_its_count():
    listed = file_list([f"data/{number}.json" for number in range(50_000)])
    assert len(listed) <= ROOM and listed.endswith("more")
